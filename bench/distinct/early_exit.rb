# frozen_string_literal: true

require "zlib"
require_relative "loop"

# The bits of examples/bf.rb with the algorithm of the C extension, in pure Ruby: it touches
# only k bits, and stops at the first that is clear.
class EarlyExitBloomFilter
  def initialize(m, k, seed)
    @m = m
    @seeds = Array.new(k) { |index| index + seed }
    @words = Array.new((m / 32) + 1, 0)
  end

  def insert(key)
    @seeds.each do |seed|
      bit = Zlib.crc32(key, seed) % @m
      @words[bit / 32] |= 1 << (bit % 32)
    end
  end

  def new_entry?(key)
    @seeds.any? do |seed|
      bit = Zlib.crc32(key, seed) % @m
      @words[bit / 32][bit % 32].zero?
    end
  end
end

count_distinct EarlyExitBloomFilter.new(1_000_000, 4, 0)
