# frozen_string_literal: true

# The opponent of the 2007 benchmark. For each key it builds a mask as wide as the filter, and
# combines the whole of the two.
#
#   ruby examples/bf.rb /usr/share/dict/web2

require "zlib"
require_relative "bit_set"

# A Bloom filter that works on whole masks.
class MaskBloomFilter
  def initialize(m, k, seed)
    @m = m
    @k = k
    @seed = seed
    @bits = BitSet.new
  end

  def insert(key)
    @bits |= mask_of(key)
  end

  def new?(key)
    mask = mask_of(key)
    (@bits & mask) != mask
  end

  private

  def mask_of(key)
    mask = BitSet.new
    @k.times { |index| mask.set(Zlib.crc32(key, index + @seed) % @m) }
    mask
  end
end

filter = MaskBloomFilter.new(1_000_000, 4, 0)
distinct = 0
ARGF.each_line do |line|
  key = line.chomp
  next unless filter.new?(key)

  distinct += 1
  filter.insert(key)
end
puts "#distinct elements = #{distinct}"
