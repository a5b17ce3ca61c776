# frozen_string_literal: true

require_relative "batches"

class BloomFilter
  # The batches of a filter in memory or in a file, which run natively.
  module LocalBatches
    include Batches

    SLICE = 4096
    private_constant :SLICE

    private

    def slice_size = SLICE

    def pick_from_array(...) = Native.pick_from_array(self, ...)

    def find_each(keys) = [].tap { |found| Native.include_each(self, keys, found) }

    def answer_lines(op, pipeline, limit) = pipeline.answer(self, op, limit)

    # Arrays, Sets and Ranges have their keys ready. Any other +each+, and a block, may wait, raise or
    # look at the filter, so those keys are taken one at a time.
    def pick(op, wanted, items, picked, &key_of)
      return Native.pick_from_array(self, op, wanted, items, items, picked) if items.is_a?(Array) && !key_of

      picks = pick_from_ready(op, wanted, items, picked) unless key_of
      picks || Native.pick_from_each(self, op, wanted, Arguments.enumerable(items), key_of, picked)
    end

    def pick_from_ready(op, wanted, items, picked)
      return pick(op, wanted, items.to_a, picked) if items.class.name == "Set" # rubocop:disable Style/ClassEqualityComparison

      bounds = Arguments.small_bounds(items)
      Native.pick_from_range(self, op, wanted, bounds, picked) if bounds
    end
  end
  private_constant :LocalBatches
end
