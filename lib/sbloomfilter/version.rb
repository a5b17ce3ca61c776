# frozen_string_literal: true

class BloomFilter
  VERSION = "2.0.0"
end
