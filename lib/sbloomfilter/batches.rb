# frozen_string_literal: true

require_relative "line_source"

class BloomFilter
  # Many keys in one call, with the same answers as one at a time.
  module Batches
    # Collections that hand out finished keys. Any other +each+ may block, raise, look at the
    # filter or reuse one String, so its keys are taken one at a time.
    SLICED = %w[Range Set].freeze
    SLICE = 4096
    private_constant :SLICED, :SLICE

    # Adds the keys of any Enumerable, and returns how many were new.
    def add_all(keys)
      count = 0
      arrays = ->(array) { count += Native.add_all(self, array) }
      route_keys(keys, arrays) { |key| count += 1 if Native.add(self, key) }
      count
    end

    # Adds the keys, and returns an Array of those that were new, in order.
    def add_new(keys)
      NewKeys.collect do |picked|
        route_keys(keys, ->(array) { Native.add_new(self, array, picked) }) { |key| picked << key if add?(key) }
      end
    end

    # Returns an Array of the keys that may be present, in order.
    def select_included(keys)
      picked = []
      arrays = ->(array) { Native.select_included(self, array, picked) }
      route_keys(keys, arrays) { |key| picked << key if include?(key) }
      picked
    end

    # Adds each line of a path or an IO, and returns how many were new. Yields each new line,
    # without its line ending, if there is a block. A path that ends in .gz is decompressed.
    def add_lines(source, &block)
      LineSource.open(source) { |lines| Native.add_lines(self, lines, &block) }
    end

    private

    # Gives the keys to +arrays+ where that is safe, and otherwise to the block.
    def route_keys(keys, arrays, &)
      return arrays.call(keys) if keys.is_a?(Array)
      return keys.each_slice(SLICE) { |slice| arrays.call(slice) } if SLICED.include?(keys.class.name)

      Arguments.enumerable(keys).each(&)
    end
  end
end
