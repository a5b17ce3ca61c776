# frozen_string_literal: true

require_relative "statistics"

class BloomFilter
  # Runs the block of +rebuild+, or a +populate:+. One that returns its keys instead of adding them
  # would put an empty filter in use.
  module Filling
    class << self
      def run(fresh)
        before = Native.forks_and_unions
        result = yield fresh
        return if result.equal?(fresh) || fresh.num_set.positive?
        return unless result.is_a?(Statistics) || (keys?(result) && !filled_uncounted?(fresh, before))

        raise ArgumentError, "the block added nothing to the filter that it is given, and its result is not used; " \
                             "add the keys as in { |fresh| fresh.merge(keys) }, or else return nil"
      end

      private

      # +each+ returns its collection, which may be empty. A read of an open IO could wait for ever.
      def keys?(result)
        result.is_a?(Enumerable) && (result.respond_to?(:closed?) ? !result.closed? : result.first(1).any?)
      end

      # +num_set+ leaves out unions and children's adds. +empty?+ alone would count other writers' adds.
      def filled_uncounted?(fresh, before) = Native.forks_and_unions != before && !fresh.empty?
    end
  end
  private_constant :Filling
end
