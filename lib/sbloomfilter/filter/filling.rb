# frozen_string_literal: true

require_relative "statistics"

class BloomFilter
  # Runs the block of +rebuild+, or a +populate:+. One that returns its keys instead of adding them
  # would put an empty filter in use.
  module Filling
    class << self
      def run(fresh, current = fresh)
        before = [current.num_set, Native.forks_and_unions]
        result = yield fresh
        return if result.equal?(fresh) || fresh.num_set.positive? || Native.forks_and_unions != before.last
        # Keys that the block adds to +current+ reach +fresh+ too.
        return if result.equal?(current) ? current.num_set != before.first : !keys?(result)

        raise ArgumentError, "the block added nothing, and its result is not used; add the keys to the filter " \
                             "that it is given, as in { |fresh| fresh.merge(keys) }, or else return nil"
      end

      private

      # +each+ returns its collection, which may be empty or a file.
      def keys?(result)
        result.is_a?(Statistics) || (result.is_a?(Enumerable) && !result.respond_to?(:close) && result.first(1).any?)
      end
    end
  end
  private_constant :Filling
end
