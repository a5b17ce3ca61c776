# frozen_string_literal: true

require_relative "connection"
require_relative "manifest"

class BloomFilter
  class Redis
    # The Redis strings that go by one filter's name, whichever filter is in them.
    class Shards
      # What one look at a key shows. +text+ is the manifest of a root, or a header of format 1.
      ProbeResult = Struct.new(:now, :milliseconds_left, :head, :text) do
        def missing? = head.empty?

        def version = head.getbyte(Layout::MAGIC.size)

        # Only such a root has an id, which it keeps for good.
        def made_in_format1? = head.match?(/\A#{Layout::MAGIC}.{4}\0{,7}[^\0]/mno)

        def ready? = head.getbyte(Layout::READY_AT) == 1

        def id = head.unpack1("H16", offset: Layout::ID_AT)

        def expires_at = (now + milliseconds_left unless milliseconds_left.negative?)

        def number_at(offset) = head.unpack1("q>", offset:)
      end

      # Milliseconds for which an uncommitted shard lasts, and more for each shard that has to be made.
      UNCOMMITTED_LIFE = 60_000
      UNCOMMITTED_LIFE_PER_SHARD = 100
      # Calls that go out together, if they are light, and if each moves a whole shard.
      LIGHT = 64
      HEAVY = 2
      FLAG = /\A[01]\z/
      NOTHING = /\A\z/

      attr_reader :connection, :name, :escaped_name

      def self.check_ours(head)
        raise FormatError, "the Redis key holds something that is not a Bloom filter" unless
          head.start_with?(Layout::MAGIC) && head.size >= Layout::STAMP_SIZE

        version = head.getbyte(Layout::MAGIC.size)
        raise FormatError, "Redis format version #{version} is unknown to this gem" if version > Layout::COMPACT_VERSION
      end

      def initialize(connection, name)
        unless name.is_a?(String) || name.is_a?(Symbol)
          raise TypeError, "name must be a String or Symbol, not #{name.class}"
        end
        raise ArgumentError, "name must not be empty" if name.empty?

        @connection = connection
        @name = -name.to_s
        # Braces would put every shard in one cluster slot.
        @escaped_name = @name.b.gsub(/[^A-Za-z0-9_.:-]/n) { |byte| format("%%%02X", byte.ord) }.encode("UTF-8")
      end

      def key(ordinal, segment) = Native::Remote.shard_key(escaped_name, ordinal, segment)

      def root = key(0, 0)

      def claims = "sbloomfilter:{#{escaped_name}:0}:claims"

      def keys_of(table) = Array.new(table.segments) { |segment| key(table.ordinal, segment) }

      # Runs a script on each key, with the arguments that the block gives, and returns the answers.
      def run(script, keys, form, at_once = LIGHT)
        keys.each_slice(at_once).flat_map do |slice|
          connection.answers(script, slice.map { |key| [key, *(yield key if block_given?)] }, form)
        end
      end

      def look(keys)
        run(Script::LOOK, keys, /\A.{20}/mn).map do |answer|
          now, milliseconds_left, size, rest = answer.unpack("q> q> N a*")
          ProbeResult.new(now, milliseconds_left, rest[0, size], rest[size..])
        end
      end

      # Returns whether the root, which had to hold the +expected+ text, now holds +manifest+.
      def swap(expected, manifest)
        text = manifest.committed && manifest.gone? ? "" : manifest.text
        if text.size > Layout::ROOMY_CELLS_AT - Layout::HEAD_SIZE && manifest.shares_root?
          raise Error, "the filter has too many tables; copy it to a new name with to_local and upload"
        end

        run(Script::SWAP, [root], FLAG) { [expected, text, manifest.expires_at.to_s] } == %w[1]
      end

      # Of those of a table's shards that are there.
      def epochs_of(table)
        look(keys_of(table)).select { _1.head.size >= Layout::STAMP_SIZE && _1.id == table.id && _1.ready? }
                            .map { |shard| shard.number_at(Layout::EPOCH_AT) }
      end

      # Makes a table's shards where they are missing, or hold the +stale_shards+ of an earlier answer.
      # Returns the stale shards that are still in the way.
      def create(table, bytes, replaces, stale_shards)
        keys = keys_of(table)
        life = UNCOMMITTED_LIFE + (UNCOMMITTED_LIFE_PER_SHARD * keys.size)
        start = [table.stamp(0, ready: false), table.shard_size(bytes), life, replaces ? 1 : 0]
        found = run(Script::CREATE, keys, //, HEAVY) { |key| [*start, stale_shards.fetch(key, "")] }
        keys.zip(found).to_h.reject { |_, stamp| stamp.empty? }.each_value { |stamp| Shards.check_ours(stamp) }
      end

      # Makes the root and the shards of a committed manifest in one step, and returns whether it has. It does
      # not on a cluster, or for many shards, or if one of those keys or of the +others+ exists.
      def create_whole(manifest, others)
        shards = new_shards(manifest)
        return false if connection.cluster? || shards.size > HEAVY

        call = [[root, *shards.map(&:first)] | others, manifest.text, manifest.expires_at.to_s]
        connection.answers(Script::CREATE_WHOLE, [call + shards.flat_map { _1.drop(1) }], FLAG) == %w[1]
      rescue StandardError => e
        Clients.cross_slot?(e) ? false : raise
      end

      # Moves a table on to +epoch+, and returns whether it is whole. The block gives a key's expiry.
      def advance_epoch(table, epoch)
        start = [table.stamp(epoch), table.segments]
        is_new = table.epoch == epoch ? 1 : 0
        run(Script::ADVANCE_EPOCH, keys_of(table), FLAG) { |key| [*start, yield(key).to_s, is_new] }.all?("1")
      end

      def drop(table, root_expiry, with_claims: false)
        run(Script::DROP, [*keys_of(table), *(claims if with_claims)], NOTHING) do |key|
          [table.raw_id, *(root_expiry.to_s if key == root)] unless key == claims
        end
      end

      def missing(what = "is gone", advice = nil)
        cause = "the Redis filter #{name.inspect} #{what}: it was evicted, expired, flushed or destroyed"
        MissingError.new([cause, *advice].join("; "))
      end

      def damaged
        FormatError.new("a shard of the Redis filter #{name.inspect} is damaged: " \
                        "something else has cut it short or changed its cells")
      end

      private

      # The key of each, its first bytes, its size and its expiry.
      def new_shards(manifest)
        manifest.tables_to_make.flat_map do |table, bytes, generation|
          head = [table.stamp(manifest.epoch), table.segments].pack("a#{Layout::SEGMENTS_AT} Q>")
          keys_of(table).map { [_1, head, table.shard_size(bytes), manifest.expiry_of(table, generation).to_s] }
        end
      end
    end
    private_constant :Shards
  end
end
