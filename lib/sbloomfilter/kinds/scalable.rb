# frozen_string_literal: true

require_relative "../filter/bloom_filter"

class BloomFilter
  # A filter for a stream of unknown size. It grows as new keys come, and its error rate holds
  # at every size.
  class Scalable < BloomFilter
    KIND = :scalable
    DEFAULTS = { **BloomFilter::DEFAULTS, capacity: 100_000, on_full: :grow }.freeze

    # Takes the keywords of BloomFilter.new. +capacity+ is only the first size.
    def initialize(*size, populate: nil, **options, &block) # rubocop:disable Lint/MissingSuper
      Mistakes.refuse_size(Scalable, size) unless size.empty?
      start(Native::Config.from_keywords(Scalable, options), populate, &block)
    end
  end
end
