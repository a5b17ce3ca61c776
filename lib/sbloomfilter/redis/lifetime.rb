# frozen_string_literal: true

class BloomFilter
  class Redis
    # The part of a Store that ends its filter, and that moves on to the next filter of that name.
    module Lifetime
      # The RedisOpening with which it can open its name again.
      attr_writer :opening

      # Returns whether it has moved to another filter.
      def reload
        check_not_building("reloaded")
        id = state.manifest.id
        move_to(@opening.store(refill: @opening.populates? && !ours?(root.look))).manifest.id != id
      end

      # Nil is for never.
      def expire(milliseconds)
        check_not_building("given an expiry")
        before = refresh.snapshot
        after = root.update(before) { |snapshot| expiring(ours(snapshot), milliseconds) }
        return unless ours?(after)
        return keep(after) unless expired_between?(before, after)

        root.destroy { |manifest| manifest.id == after.manifest.id }
        expire(milliseconds)
      end

      def destroy
        check_not_building("destroyed")
        root.destroy { |manifest| manifest.id == @state.manifest.id || follows_name? }
        @destroyed = true
      end

      private

      def check_not_building(change)
        raise Error, "a filter that is being filled cannot be #{change}; raise to give it up" if state && @building
      end

      def follows_name? = @opening&.populates? && !@destroyed

      def move_to(other)
        Native::Remote.check_same_kind_and_rules(other.config, config)
        @destroyed = false
        @state = other.state
      end

      # A retired generation keeps its own expiry, and must not outlive the root.
      def expiring(snapshot, milliseconds)
        changes = { expires_at: milliseconds && (snapshot.now + milliseconds) }
        milliseconds&.<(Manifest.retirement) ? { **changes, retired: nil } : changes
      end

      # The root gets its new time first, so the shards can still expire at the old one.
      def expired_between?(before, after)
        before.manifest.expires_at&.<=(after.now) &&
          after.manifest.current.live_tables.any? { |table| shards.epochs_of(table).size < table.segments }
      end
    end
    private_constant :Lifetime
  end
end
