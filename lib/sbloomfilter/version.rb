# frozen_string_literal: true

class BloomFilter
  VERSION = "1.0.0"
end
