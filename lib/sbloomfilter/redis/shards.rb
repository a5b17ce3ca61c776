# frozen_string_literal: true

require_relative "connection"
require_relative "header"

class BloomFilter
  class Redis
    # The Redis strings that go by one filter's name, whichever filter is in them.
    class Shards
      # How far to look for what is left of a filter whose first shard is gone.
      SEARCHED = 256
      NO_EXPIRY = -1

      attr_reader :connection, :name

      def initialize(client, name)
        unless name.is_a?(String) || name.is_a?(Symbol)
          raise TypeError, "name must be a String or Symbol, not #{name.class}"
        end
        raise ArgumentError, "name must not be empty" if name.empty?

        @connection = Connection.new(client)
        @name = -name.to_s
        # Braces would put every shard in one cluster slot.
        escaped = @name.b.gsub(/[^A-Za-z0-9_.:-]/n) { |byte| format("%%%02X", byte.ord) }
        @prefix = "sbloomfilter:#{escaped}:".encode(Encoding::UTF_8)
      end

      def key(index) = "#{@prefix}#{index}"

      def read(index, length) = connection.call(:getrange, key(index), 0, length - 1).b

      def header(index) = read(index, Header::SIZE).then { |bytes| Header.parse(bytes) unless bytes.empty? }

      def any_header = (0...SEARCHED).lazy.filter_map { |index| header(index) }.first

      # Whether a shard after the first is there, and not about to expire with its filter.
      def remains?(count)
        (1...[count, SEARCHED].min).any? do |index|
          milliseconds = connection.call(:pttl, key(index))
          milliseconds == NO_EXPIRY || milliseconds > 1000
        end
      end

      # Writes a whole shard, if its header is +expected+, and tells whether it then has +header+.
      # +expected+ is nil for a missing shard and :any for whatever is there.
      def replace(index, expected, header, bits: "", ttl: header.ttl)
        condition = { nil => "", any: "*" }.fetch(expected) { expected.bytes }
        size = header.ready? ? [header.shard_bytes, bits, ttl.to_s] : [0, "", "0"]
        connection.run_once(:replace, key(index), condition, header.bytes, Header::BITS_AT, *size).b == header.bytes
      end

      # The first shard goes last, so that a deletion that is cut short can be done again.
      def delete(header, down_to: 0)
        (header.shard_count - 1).downto(down_to) { |index| connection.run(:delete, key(index), header.id) }
      end

      def missing(what = "is gone")
        MissingError.new("the Redis filter #{name.inspect} #{what}: it was evicted, expired, flushed or destroyed")
      end
    end
    private_constant :Shards
  end
end
