# frozen_string_literal: true

require_relative "filter"

class BloomFilter
  class Redis
    # A BloomFilter::Scalable in Redis. Its layers spread over a cluster as they grow.
    class Scalable < Redis
      KIND = :scalable
    end

    # A BloomFilter::Counting in Redis. A write that the client sends twice counts once.
    class Counting < Redis
      KIND = :counting

      # Undoes one add of the key, and returns self. A key that tests absent changes nothing.
      def delete(key, &) = delete?(key, &) || self

      # Like +delete+, but returns nil if the key was absent.
      def delete?(key, &) = check_not_frozen || (self if ask(Native::DELETE, key, &).positive?)

      # At least how many times the key was added and not deleted, up to 15, where counters stick.
      def count(key, &) = ask(Native::COUNT, key, &)
    end

    # A BloomFilter::Expiring in Redis. It goes by the server's clock, so it takes no +clock:+.
    class Expiring < Redis
      KIND = :expiring

      # The window, in seconds.
      def window = filter_config.to_h[:window]

      private

      def estimated_keys = Contents.new(@store).united_count
    end
  end
end
