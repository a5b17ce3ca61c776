# frozen_string_literal: true

require_relative "claim"

class BloomFilter
  class Redis
    # Finds a filter or creates it, so that clients that race end with one.
    #
    # One client holds the claim. The rest wait, and delete its work if its progress stands still.
    class Creation
      PATIENCE = 5.0
      POLL = 0.01
      ATTEMPTS = 10
      # A lost filter may have had more shards than the one that is asked for now.
      FEWEST_SEARCHED = 8
      # A filter's shards expire within about this many milliseconds of each other.
      EXPIRY_SPREAD = 1000

      def initialize(shards)
        @shards = shards
        @seen = @since = nil
      end

      # The header of the filter that is there, once it is ready, or nil.
      def find = settled.then { |header| header if header&.ready? }

      # Returns the header of the filter that is there or of a new one, and whether it is new.
      # The block gives a shard's bits, or "" for none.
      def find_or_create(plan, ttl, &bits)
        ATTEMPTS.times do
          found = settled
          return [found, false] if found&.ready?

          found ? delete_abandoned(found) : check_nothing_remains(plan)
          made = Claim.new(@shards, plan, ttl).build(&bits)
          return [made, true] if made
        end
        raise @shards.missing("vanishes while it is being made")
      end

      # Version 1.0 of the gem stored a namespaced client's filter outside the namespace.
      def check_none_outside_namespace
        outside = @shards.outside_namespace
        return if !outside || (0...FEWEST_SEARCHED).filter_map { |index| outside.look(index) }.all?(&:namespace_kept)

        raise IncompatibleError,
              "the Redis filter #{@shards.name.inspect} is not in this namespace, but version 1.0 stored one " \
              "outside it. Open that with a client that has no namespace. Then go on using it, or destroy it, " \
              "or copy it in with BloomFilter::Redis.upload(namespaced_client, name, filter.to_local)"
      rescue StandardError => e
        # A user who may not read outside the namespace has stored nothing there.
        raise unless e.message.start_with?("NOPERM")
      end

      private

      # The first shard's header once it is ready, missing, condemned or abandoned.
      def settled
        loop do
          header = @shards.header(0)
          return header if header.nil? || header.ready? || header.condemned?

          @since = now unless header.state == @seen
          @seen = header.state
          return header if now - @since > PATIENCE

          sleep POLL
        end
      end

      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

      # A creator that has moved meanwhile keeps its claim.
      def delete_abandoned(claim)
        @shards.sweep(claim) if @shards.swap(0, claim.state, claim.condemned)
      end

      # Starting afresh over the rest of an evicted filter would lose its keys in silence.
      def check_nothing_remains(plan)
        return if (1...plan.segments.first.clamp(FEWEST_SEARCHED, Shards::SEARCHED)).none? { |index| orphan?(index) }

        raise @shards.missing("has lost its first shard, and BloomFilter::Redis.destroy removes the rest")
      end

      # Others may be creating and destroying. A first shard comes first and goes last, so it is
      # lost only if it is missing between two sights of the other shard.
      def orphan?(index)
        shard = @shards.look(index)
        return false if !shard&.header&.ready? || shard.milliseconds_left.between?(0, EXPIRY_SPREAD)

        @shards.header(0).nil? && @shards.header(index)&.id == shard.header.id
      end
    end
    private_constant :Creation
  end
end
