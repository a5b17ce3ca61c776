# frozen_string_literal: true

require_relative "../filter/bloom_filter"

class BloomFilter
  # A filter for a stream of unknown size. It grows as new keys come, and its error rate holds
  # at every size.
  class Scalable < BloomFilter
    KIND = :scalable

    # +capacity+ is only the first size.
    def initialize(error_rate: 0.01, capacity: 100_000, seed: 0, &block) # rubocop:disable Lint/MissingSuper
      start(Native::Plan.from_capacity(KIND, capacity:, error_rate:, seed:), &block)
    end
  end
end
