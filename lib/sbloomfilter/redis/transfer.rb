# frozen_string_literal: true

require_relative "creation"

class BloomFilter
  class Redis
    # Copies bits between a local filter and Redis, a shard at a time. Both keep the same bytes.
    module Transfer
      module_function

      # An upload is a creation: if it stops at any point, no one sees a part of the filter.
      def upload(shards, filter, ttl)
        plan = Native.plan(filter)
        size = Header.fresh(plan, ttl).shard_bytes
        _, made = Creation.new(shards).find_or_create(plan, ttl) { |shard| Native.cells(filter, shard * size, size) }
        raise Error, "the Redis filter #{shards.name.inspect} exists; destroy it first" unless made
      end

      # The block gives a shard's bits.
      def download(header)
        start = header.plan.header
        shard = -2
        chunks = ->(_) { (shard += 1).negative? ? start : yield(shard) }
        Native.load_chunks(start.bytesize + header.plan.to_h[:bytesize], chunks) { BloomFilter.allocate }
      end
    end
    private_constant :Transfer
  end
end
