# frozen_string_literal: true

require_relative "shards"

class BloomFilter
  class Redis
    # One attempt to make a filter, under an id that no other attempt has.
    #
    # It claims the first shard with a header that is not ready, drafts the other shards, makes
    # those ready, and makes the first one ready last. It counts its steps in the claim.
    #
    # If it stops at any point, the filter is either whole or not ready, and nobody uses one that
    # is not ready. The claim and the drafts expire. Only a death among the steps that make shards
    # ready leaves any that do not, and the next creator or destroyer deletes those.
    # If it goes on after a pause, it harms no successor: it writes only to missing shards and to
    # its own.
    class Claim
      # Milliseconds for which a draft lasts, and more for each shard that has yet to be sent.
      LEASE = 60_000
      LEASE_PER_SHARD = 10_000

      def initialize(shards, plan, ttl)
        @shards = shards
        @header = Header.fresh(plan, ttl)
        @lease = LEASE + (LEASE_PER_SHARD * @header.shard_count)
        @lifetime = ttl.zero? ? Shards::FOREVER : ttl
      end

      # Returns the new filter's header, or nil if another client got in the way.
      # The block gives a shard's bits, or "" for none.
      def build(&bits)
        contested = !@shards.create(0, @header, bits.call(0), @lease)
        made = !contested && take_new_id && make_others(&bits) && move_to(@header.ready, @lifetime)
        @header if made
      ensure
        withdraw unless contested || made
      end

      private

      def make_others
        others = 1...@header.shard_count
        others.all? { |index| draft(index, yield(index)) } && others.all? { |index| keep(index) }
      end

      # A client's late retry can put the first claim back while someone is deleting its id.
      def take_new_id = move_to(Header.fresh(@header.plan, @header.ttl), @lease)

      def draft(index, bits)
        until @shards.create(index, @header, bits, @lease)
          stray = @shards.header(index)
          # The claim has outlasted the sight of that shard, so the shard is no successor's.
          return false unless move_to(@header.advanced, @lease)

          @shards.unlink(index, stray) if stray
        end
        move_to(@header.advanced, @lease)
      end

      # The claim must outlast a ready shard, which alone would look like the rest of an evicted filter.
      def keep(index)
        move_to(@header.advanced, @header.ttl.zero? ? Shards::FOREVER : @header.ttl + @lease) &&
          @shards.swap(index, @header.stamp, @header.ready, @lifetime)
      end

      def move_to(header, lifetime)
        @shards.swap(0, @header.state, header, lifetime).tap { |moved| @header = header if moved }
      end

      # Gives the memory back at once. The last step may have run though its reply was lost, and
      # then others may be using the filter.
      def withdraw
        @shards.swap(0, @header.condemned.stamp, @header.condemned)
        @shards.sweep(@header) unless @shards.header(0)&.stamp == @header.ready.stamp
      rescue StandardError
        # This is as if the process had died, and the error that stopped the build says more.
        nil
      end
    end
    private_constant :Claim
  end
end
