# frozen_string_literal: true

class BloomFilter
  class Redis
    # The start of every shard's string. docs/format.md has the whole layout.
    class Header
      MAGIC = "SBFR"
      VERSION = 1
      FIELDS = "a4 C C x2 a8 Q> Q> a128"
      SIZE = 160
      # The magic, version, state and id: a script goes on only if these are as it expects.
      STAMP_SIZE = 16
      # After the header come a count of the bits that are set, and the recent writes.
      BITS_AT = SIZE + 32 + 8192

      class << self
        def fresh(plan, ttl) = new(plan, Random.urandom(8), ttl, 0)

        def parse(bytes)
          magic, version, ready, id, progress, ttl, plan = bytes.ljust(SIZE, "\0").unpack(FIELDS)
          raise FormatError, "the Redis key holds something that is not a Bloom filter" unless magic == MAGIC
          raise FormatError, "Redis format version #{version} is unknown to this gem" unless version == VERSION

          new(Native::Plan.parse(plan), id, ttl, ready == 1 ? nil : progress)
        end

        def ttl_in_milliseconds(ttl)
          return 0 if ttl.nil?
          return (ttl * 1000).round if (0.001..1e12).cover?(Arguments.real(:ttl, ttl))

          raise ArgumentError, "ttl must be from 0.001 to 1e12 seconds, not #{ttl}"
        end
      end

      # +id+ tells this filter from an earlier one of the same name. +ttl+ is 0 for none.
      attr_reader :plan, :id, :ttl, :shard_count, :limit

      # +progress+ is nil once the filter is ready.
      def initialize(plan, id, ttl, progress)
        @plan = plan
        @id = id
        @ttl = ttl
        @progress = progress
        @shard_count, @limit = plan.segments
      end

      def ready? = @progress.nil?

      def at_progress(progress) = Header.new(plan, id, ttl, progress)

      def ready = at_progress(nil)

      def shard_bytes = plan.to_h[:bytesize] / shard_count

      def bytes = [MAGIC, VERSION, ready? ? 1 : 0, id, @progress || 0, ttl, plan.header].pack(FIELDS)

      def stamp = bytes[0, STAMP_SIZE]

      def check_agrees(options, wanted_ttl)
        plan.check_agrees(Native::Plan.described_by(options))
        return if wanted_ttl.zero? || wanted_ttl == ttl

        raise IncompatibleError, "the stored filter has #{ttl.zero? ? "no ttl" : "ttl #{ttl / 1e3}"}"
      end
    end
    private_constant :Header
  end
end
