# frozen_string_literal: true

class BloomFilter
  # A filter for a stream of unknown size. It grows as new keys come, and its error rate holds
  # at every size.
  class Scalable < BloomFilter
    # +capacity+ is only the first size.
    def initialize(error_rate: 0.01, capacity: 100_000, seed: 0) # rubocop:disable Lint/MissingSuper
      Native.create(self, Native::Plan.from_capacity(:scalable, capacity:, error_rate:, seed:))
    end
  end
end
