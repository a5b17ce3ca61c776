# frozen_string_literal: true

class BloomFilter
  # On any exception from +add_new+, so that keys that now test as seen are not lost to the caller.
  module NewKeys
    # The new keys that were added before the exception.
    attr_accessor :new_keys

    class << self
      # Yields an Array for the new keys, and returns it or hands it to the exception.
      def collect
        yield picked = []
        delivered = picked
      rescue Exception => e # rubocop:disable Lint/RescueException
        delivered = !e.class.name&.start_with?("Timeout::Exit")
        raise carrying(e, picked)
      ensure
        hand_to_timeout(picked) unless delivered || picked.nil?
      end

      private

      def carrying(error, keys)
        error = error.dup if error.frozen?
        error.extend(self).new_keys = keys
        error
      end

      # Timeout unwinds the stack by other means, and only then makes its error: the next one here.
      def hand_to_timeout(keys)
        return unless defined?(::Timeout::Error)

        TracePoint.new(:raise) do |trace|
          error = trace.raised_exception
          next if error.is_a?(self) && error.new_keys.equal?(keys)

          trace.disable
          carrying(error, keys) if error.is_a?(::Timeout::Error)
        end.enable(target_thread: Thread.current)
      end
    end
  end
end
