# frozen_string_literal: true

require_relative "batches"

class BloomFilter
  # The batches of a filter in memory or in a file, which run natively.
  module LocalBatches
    include Batches

    SLICE = 4096
    # The Integers that are no objects.
    SMALL = (-(2**62)...(2**62))
    private_constant :SLICE, :SMALL

    private

    def slice_size = SLICE

    def pick_from_array(operation, keys, items, picked) = Native.pick_from_array(self, operation, keys, items, picked)

    def find_each(keys) = [].tap { |found| Native.include_each(self, keys, found) }

    def answer_lines(mode, pipeline, limit) = pipeline.answer(self, mode, limit)

    # Arrays, Sets and Ranges have their keys ready. Any other +each+, and a block, may wait, raise or
    # look at the filter, so those keys are taken one at a time.
    def pick(operation, items, picked, &key_of)
      return Native.pick_from_array(self, operation, items, items, picked) if items.is_a?(Array) && !key_of

      picks = pick_from_ready(operation, items, picked) unless key_of
      picks || Native.pick_from_each(self, operation, Arguments.enumerable(items), key_of, picked)
    end

    def pick_from_ready(operation, items, picked)
      return pick(operation, items.to_a, picked) if items.class.name == "Set" # rubocop:disable Style/ClassEqualityComparison

      bounds = small_bounds(items) if items.instance_of?(Range)
      Native.pick_from_range(self, operation, bounds, picked) if bounds
    end

    def small_bounds(range)
      return unless [range.begin, range.end].all? { |bound| bound.is_a?(Integer) && SMALL.cover?(bound) }

      [range.begin, range.exclude_end? ? range.end : range.end + 1]
    end
  end
  private_constant :LocalBatches
end
