# frozen_string_literal: true

class BloomFilter
  class Redis
    # Copies bits between a local filter and Redis, a shard at a time. Both keep the same bytes.
    module Transfer
      module_function

      def upload(shards, filter, ttl)
        claim = Header.fresh(Native.plan(filter), ttl)
        header = Creation.new(shards).find_or_create(claim) do |shard|
          Native.cells(filter, shard * claim.shard_bytes, claim.shard_bytes)
        end
        raise Error, "the Redis filter #{shards.name.inspect} exists; destroy it first" unless header.id == claim.id
      end

      # The block gives a shard's whole string.
      def download(header)
        start = header.plan.header
        shard = -2
        chunks = -> { (shard += 1).negative? ? start : yield(shard).byteslice(Header::BITS_AT..) }
        Native.load_chunks(start.bytesize + header.plan.to_h[:bytesize], chunks) { BloomFilter.allocate }
      end
    end
    private_constant :Transfer
  end
end
