# frozen_string_literal: true

require_relative "bloom_filter"

class BloomFilter
  # A filter as text: the Base64 String that +as_json+ gives.
  module Coder
    # The text for a filter. nil stays nil. A filter that +load+ gave has the same text until its keys
    # change, which is how ActiveRecord tells whether to save it.
    def self.dump(filter)
      return if filter.nil?
      raise TypeError, "expected a BloomFilter, not #{filter.class}" unless filter.is_a?(BloomFilter)

      [filter.__send__(:bytes_as_loaded)].pack("m0")
    end

    # The filter for a text. nil stays nil.
    def self.load(text)
      return if text.nil?

      string = String.try_convert(text) or raise TypeError, "expected a String, not #{text.class}"
      bytes = string.unpack1("m")
      BloomFilter.from_bytes(bytes).tap { |filter| filter.__send__(:keep_header, bytes) }
    end
  end
end
