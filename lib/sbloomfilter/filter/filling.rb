# frozen_string_literal: true

require_relative "statistics"

class BloomFilter
  # Runs the block of +rebuild+, or a +populate:+. One that returns its keys instead of adding them
  # would put an empty filter in use.
  module Filling
    class << self
      def run(fresh, current = fresh)
        before = current.num_set
        result = yield fresh
        return if fresh.num_set.positive? || result.equal?(fresh)
        # Keys that the block adds to +current+ reach +fresh+ too.
        return if result.equal?(current) && current.num_set != before
        return unless result.is_a?(Statistics) || leaves_keys_out?(result, fresh)

        raise ArgumentError, "the block added nothing, and its result is not used; add the keys to the filter " \
                             "that it is given, as in { |fresh| fresh.merge(keys) }, or else return nil"
      end

      private

      # +each+ returns its collection, which may be empty or a file. Merged filters and forked workers
      # fill the new filter without being counted.
      def leaves_keys_out?(result, fresh)
        return false if !result.is_a?(Enumerable) || result.respond_to?(:close)

        result.first(1).any? { |item| fresh.empty? || Native.as_key(item)&.then { !fresh.include?(_1) } }
      end
    end
  end
  private_constant :Filling
end
