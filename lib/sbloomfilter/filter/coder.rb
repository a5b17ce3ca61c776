# frozen_string_literal: true

require_relative "bloom_filter"

class BloomFilter
  # A filter as text: the Base64 String that +as_json+ gives.
  module Coder
    # The text for a filter. nil stays nil.
    def self.dump(filter)
      return filter&.as_json if filter.nil? || filter.is_a?(BloomFilter)

      raise TypeError, "expected a BloomFilter, not #{filter.class}"
    end

    # The filter for a text. nil stays nil.
    def self.load(text)
      return if text.nil?

      BloomFilter.from_bytes((String.try_convert(text) or raise TypeError,
                                                                "expected a String, not #{text.class}").unpack1("m"))
    end
  end
end
