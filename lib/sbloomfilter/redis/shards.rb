# frozen_string_literal: true

require_relative "connection"
require_relative "header"

class BloomFilter
  class Redis
    # The Redis strings that go by one filter's name, whichever filter is in them.
    class Shards
      # What one look at a shard shows. +namespace_kept+ is false if version 1.0 of the gem made
      # it, as that ignored redis-namespace.
      Sighting = Struct.new(:header, :milliseconds_left, :namespace_kept)

      # How far to look for what is left of a filter whose first shard is gone.
      SEARCHED = 256
      # Two lifetimes, besides a number of milliseconds. The first is also how Redis reports it.
      FOREVER = -1
      AS_IT_IS = -2

      attr_reader :name

      def initialize(client, name)
        unless name.is_a?(String) || name.is_a?(Symbol)
          raise TypeError, "name must be a String or Symbol, not #{name.class}"
        end
        raise ArgumentError, "name must not be empty" if name.empty?

        @connection = (client in Connection) ? client : Connection.new(client)
        @name = -name.to_s
        # Braces would put every shard in one cluster slot.
        escaped = @name.b.gsub(/[^A-Za-z0-9_.:-]/n) { |byte| format("%%%02X", byte.ord) }
        @prefix = "sbloomfilter:#{escaped}:".encode(Encoding::UTF_8)
      end

      # The shards of this name outside the client's namespace, or nil if it has none.
      def outside_namespace = @connection.outside_namespace&.then { |outside| Shards.new(outside, name) }

      # Returns a script's answer, which the block must approve.
      def run(script, index, *arguments, &expected)
        case (answer = @connection.run(script, "#{@prefix}#{index}", *arguments, &expected))
        when :gone then raise missing
        when :damaged
          raise FormatError, "shard #{index} of the Redis filter #{name.inspect} is damaged: " \
                             "something else has cut it short or changed its bits"
        else answer
        end
      end

      def look(index)
        answer = run(Script::LOOK, index) { |bytes| bytes.empty? || bytes.size.between?(8, 8 + Layout::HEAD_SIZE) }
        return if answer.empty?

        milliseconds_left, head = answer.unpack("q> a*")
        Sighting.new(Header.parse(head), milliseconds_left, head.getbyte(Layout::NAMESPACE_KEPT_AT) == 1)
      end

      def header(index) = look(index)&.header

      # The first shard's header, or else that of another shard. Drafts come last, as they expire.
      def any_header = header(0) || (1...SEARCHED).filter_map { |index| header(index) }.min_by { _1.ready? ? 0 : 1 }

      # Makes a shard if it is missing, and tells whether it then has +header+.
      def create(index, header, bits, lifetime)
        arguments = [header.bytes, header.bits_end, bits, lifetime]
        run(Script::CREATE, index, *arguments) { |flag| flag?(flag) } == "1"
      end

      # Gives a shard the state of +header+, if its own starts with +expected+, and tells whether
      # it then has that state.
      def swap(index, expected, header, lifetime = AS_IT_IS)
        run(Script::SWAP, index, expected, header.state, lifetime) { |flag| flag?(flag) } == "1"
      end

      # Deletes one shard, if it belongs to +header+'s filter.
      def unlink(index, header) = run(Script::DELETE, index, header.id, &:empty?)

      # Deletes a filter, ready or not, and spares any other of the same name.
      #
      # The first shard is condemned first and deleted last. So if this stops at any point, the
      # filter is either whole or condemned, and the next creator or destroyer finishes the job.
      def delete(header)
        # In this order, because a creator can make the filter ready in between.
        [header.condemned, header.ready].each { |found| swap(0, found.stamp, header.condemned) }
        sweep(header)
      end

      # Deletes the shards of a filter that can never be ready again.
      def sweep(header) = (header.shard_count - 1).downto(0) { |index| unlink(index, header) }

      def missing(what = "is gone")
        MissingError.new("the Redis filter #{name.inspect} #{what}: it was evicted, expired, flushed or destroyed")
      end

      private

      def flag?(answer) = %w[0 1].include?(answer)
    end
    private_constant :Shards
  end
end
