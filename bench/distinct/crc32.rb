# frozen_string_literal: true

# Takes m, k and the seed before the file.

require "sbloomfilter"
require_relative "loop"

count_distinct BloomFilter.new(*ARGV.shift(3).map { |number| Integer(number) }, hash: :crc32)
