# frozen_string_literal: true

# A set of bits in pure Ruby. One Integer holds them all, so AND and OR run in C.
class BitSet
  attr_reader :bits

  def initialize(bits = 0)
    @bits = bits
  end

  def set(index)
    @bits |= 1 << index
  end

  def &(other) = BitSet.new(bits & other.bits)

  def |(other) = BitSet.new(bits | other.bits)

  def ==(other) = bits == other.bits
end
