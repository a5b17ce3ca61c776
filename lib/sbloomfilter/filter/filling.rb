# frozen_string_literal: true

require_relative "statistics"

class BloomFilter
  # Runs the block of +rebuild+, or a +populate:+. One that returns its keys instead of adding them
  # would put an empty filter in use.
  module Filling
    class << self
      # Keys that the block adds to +current+ reach +replacement+ too.
      def run(replacement, current = replacement)
        adds_before = current.num_set
        forks_and_unions = Native.forks_and_unions
        result = yield replacement
        return if result.equal?(replacement) || replacement.num_set.positive?
        return if result.equal?(current) && current.num_set > adds_before
        return unless result.is_a?(Statistics) || unadded_keys?(result, replacement, forks_and_unions)

        raise ArgumentError, "the block added nothing to the filter that it is given, and its result is not used; " \
                             "add the keys as in { |fresh| fresh.merge(keys) }, or else return nil"
      end

      private

      # +each+ returns its collection, which may be empty. A read of an open IO could wait for ever.
      def unadded_keys?(result, replacement, forks_and_unions)
        return false if !result.is_a?(Enumerable) || filled?(replacement, forks_and_unions)

        result.respond_to?(:closed?) ? !result.closed? : !result.first(1).all?(replacement)
      end

      # +num_set+ leaves out unions and children's adds. +empty?+ alone would count other writers' adds.
      def filled?(replacement, forks_and_unions) = Native.forks_and_unions != forks_and_unions && !replacement.empty?
    end
  end
  private_constant :Filling
end
