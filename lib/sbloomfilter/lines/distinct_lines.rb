# frozen_string_literal: true

require_relative "lines"

class BloomFilter
  # Estimates how many distinct lines some sources have, in about 1 MB, to size a filter for them.
  #
  #   capacity = BloomFilter::DistinctLines.new.add("a.log").add("b.log").at_most
  class DistinctLines
    def initialize
      @estimate = Native::Estimate.new
    end

    # Reads a path, an IO or a Lines, and returns self.
    def add(source)
      Lines.read(source) { |reader| reader.sum { @estimate.add(reader.splitter).to_i } }
      self
    end

    # Exact up to 65,536 lines. Beyond that it is about 3% high, so that it is high enough.
    def at_most = @estimate.at_most
  end
end
