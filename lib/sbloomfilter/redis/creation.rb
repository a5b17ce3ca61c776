# frozen_string_literal: true

class BloomFilter
  class Redis
    # Finds a filter or creates it, so that clients that race end with one.
    #
    # A creator claims the first shard with a header that is not ready, writes the other shards,
    # and makes the first one ready last. It counts its progress in the claim. The rest wait,
    # and take over if that count stands still.
    class Creation
      PATIENCE = 5.0
      POLL = 0.01
      ATTEMPTS = 10

      def initialize(shards)
        @shards = shards
      end

      # The header of the filter that is there, once it is ready, or nil.
      def find = settled.then { |header| header if header&.ready? }

      # The header of the filter that is there, or else of one that is made from +claim+.
      # The block gives a shard's bits, or "" for none.
      def find_or_create(claim, &bits)
        ATTEMPTS.times do
          found = settled
          return found if found&.ready?
          return claim.ready if take(found, claim) && build(claim, &bits)
        end
        raise @shards.missing("vanishes while it is being made")
      end

      private

      # The first shard's header once it is ready, missing or abandoned.
      def settled
        seen = since = nil
        loop do
          header = @shards.header(0)
          return header if header.nil? || header.ready?

          since = now unless header.bytes == seen
          return header if now - since > PATIENCE

          seen = header.bytes
          sleep POLL
        end
      end

      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

      def take(abandoned, claim)
        # Starting afresh over the rest of an evicted filter would lose its keys in silence.
        if !abandoned && @shards.remains?(claim.shard_count) && !@shards.header(0)
          raise @shards.missing("has lost its first shard, and BloomFilter::Redis.destroy removes the rest")
        end

        @shards.replace(0, abandoned, claim).tap { |taken| @shards.delete(abandoned, down_to: 1) if taken && abandoned }
      end

      def build(claim)
        (1...claim.shard_count).each do |index|
          @shards.replace(index, :any, claim.ready, bits: yield(index))
          return false unless @shards.replace(0, claim, claim.at_progress(index))

          claim = claim.at_progress(index)
        end
        @shards.replace(0, claim, claim.ready, bits: yield(0))
      rescue StandardError
        # A server that ran out of memory gets it back. Others may be using a filter that is ready.
        @shards.delete(claim) unless @shards.header(0)&.ready?
        raise
      end
    end
    private_constant :Creation
  end
end
