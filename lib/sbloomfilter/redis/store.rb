# frozen_string_literal: true

require_relative "creation"
require_relative "shards"
require_relative "tokens"

class BloomFilter
  class Redis
    # One filter's bits on the server.
    class Store
      # Lua's unpack fails at 8,000 values, and a bit takes four. This many hold the server for
      # about a millisecond.
      BITS_PER_CALL = 1920
      FIRST_BIT = Header::BITS_AT * 8
      NEW = "1".ord

      def self.open(shards, options, ttl)
        plan = Native::Plan.to_create(options)
        creation = Creation.new(shards)
        header = plan ? creation.find_or_create(Header.fresh(plan, ttl)) { "" } : creation.find
        raise shards.missing("does not exist, or is gone") unless header

        header.check_agrees(options, ttl)
        new(shards, header)
      end

      # +batch_size+ is how many keys to gather, so that each shard gets a full call.
      attr_reader :plan, :batch_size

      def initialize(shards, header)
        @shards = shards
        @header = header
        @plan = header.plan
        @stamp = header.stamp
        @k, @limit = [plan.to_h[:k], header.limit].map(&:to_s)
        @keys_per_call = BITS_PER_CALL / plan.to_h[:k]
        @batch_size = @keys_per_call * header.shard_count.clamp(16, 256)
      end

      def name = @shards.name

      def include?(key) = read(*plan.locate(key, FIRST_BIT)) == "1"

      def add?(key)
        reply = write(*plan.locate(key, FIRST_BIT))
        raise plan.full_error if reply.empty?

        # Only a call that found a new key is remembered, so the first run found this one new.
        reply != "0"
      end

      def include_each(keys)
        groups(keys).each_with_object([]) do |(shard, indices, offsets), answers|
          read(shard, offsets).each_byte.with_index { |answer, at| answers[indices[at]] = answer == NEW }
        end
      end

      # Yields the index of each key that it has added, and whether the key was new.
      def add_each(keys)
        groups(keys).each do |shard, indices, offsets|
          reply = write(shard, offsets)
          raise Error, "the connection to Redis dropped: a batch was added, but its answers are lost" if reply == "R"

          indices.first(reply.size).each_with_index { |index, at| yield index, reply.getbyte(at) == NEW }
          raise plan.full_error if reply.size < indices.size
        end
      end

      def used
        (0...@header.shard_count).sum { |shard| fetch(shard, Header::SIZE + 4).unpack1("N", offset: Header::SIZE) }
      end

      def clear
        @header.shard_count.times do |shard|
          @shards.replace(shard, @header, @header, ttl: nil) or raise @shards.missing
        end
      end

      def destroy = @shards.delete(@header)

      def download = Transfer.download(@header) { |shard| fetch(shard, Header::BITS_AT + @header.shard_bytes) }

      private

      def groups(keys) = plan.group(keys, FIRST_BIT, @keys_per_call)

      def read(shard, offsets) = present(@shards.connection.run(:read, @shards.key(shard), @stamp, @k, offsets))

      def write(shard, offsets)
        Tokens.with_one do |token|
          present(@shards.connection.run_once(:write, @shards.key(shard), @stamp, @k, offsets, @limit, token))
        end
      end

      def present(reply) = reply == "G" ? raise(@shards.missing) : reply

      def fetch(shard, length)
        @shards.read(shard, length).tap { |bytes| raise @shards.missing unless bytes.start_with?(@stamp) }
      end
    end
    private_constant :Store
  end
end
