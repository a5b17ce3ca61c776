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

    def find_each(items, &key_of)
      found = []
      case (keys = key_of ? nil : at_hand(items))
      when Array then Native.find_in_array(self, keys, found)
      when Range then Native.find_in_range(self, Arguments.small_bounds(keys), found)
      else Native.find_in_each(self, Arguments.enumerable(items), key_of, found)
      end
      found
    end

    def any_answer?(wanted, items, &key_of)
      case (keys = key_of ? nil : at_hand(items))
      when Array then Native.any_in_array(self, wanted, keys)
      when Range then Native.any_in_range(self, wanted, Arguments.small_bounds(keys))
      else
        entries = Arguments.enumerable(items).enum_for(:each).each_entry
        entries.any? { |item| include?(key_of ? yield(item) : item) == wanted }
      end
    end

    def answer_lines(op, pipeline, limit) = pipeline.answer(self, op, limit)

    def pick(op, wanted, items, picked, &key_of)
      case (keys = key_of ? nil : at_hand(items))
      when Array then Native.pick_from_array(self, op, wanted, keys, keys, picked)
      when Range then Native.pick_from_range(self, op, wanted, Arguments.small_bounds(keys), picked)
      else Native.pick_from_each(self, op, wanted, Arguments.enumerable(items), key_of, picked)
      end
    end

    # Arrays, Sets and Ranges have their keys ready. Any other +each+, and a block, may wait, raise or
    # look at the filter, so those keys are taken one at a time.
    def at_hand(items)
      return items if items.is_a?(Array) || Arguments.small_bounds(items)

      items.to_a if items.class.name == "Set" # rubocop:disable Style/ClassEqualityComparison
    end
  end
  private_constant :LocalBatches
end
