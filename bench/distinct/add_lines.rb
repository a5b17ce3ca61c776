# frozen_string_literal: true

# Takes a capacity before the file, for a filter sized for 1%. Without one, m is 100M and k is 4.

require "sbloomfilter"

filter = ARGV.size > 1 ? BloomFilter.new(capacity: Integer(ARGV.shift)) : BloomFilter.new(100_000_000, 4, 1)
puts "#distinct elements = #{filter.add_lines(ARGV.first)}"
