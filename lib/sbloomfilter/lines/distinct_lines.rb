# frozen_string_literal: true

require_relative "lines"

class BloomFilter
  # Estimates how many distinct keys some sources have, in about 1 MB, to size a filter for them.
  #
  #   capacity = BloomFilter::DistinctLines.new.add("a.log").add("b.log").at_most
  class DistinctLines
    # Starts a pipeline with no filter.
    Rules = Struct.new(:ignore_case, :trim) do
      def chunk_size = Native::Pipeline::CHUNK

      def start(pipeline, threads) = pipeline.start(nil, to_a, [Native::CONTAINS, true], threads)
    end
    private_constant :Rules

    # The keywords are the key rules of the filter that is to come.
    def initialize(ignore_case: false, trim: false)
      @rules = Rules.new(ignore_case, trim)
      @estimate = Native::Estimate.new
    end

    # Reads a source as +add_lines+ does, and returns self.
    def add(source, **reading)
      Lines.from(source, **reading).__send__(:read, @rules) do |reader|
        reader.each_round { @estimate.round(reader.pipeline) }
      end
      self
    end

    # Exact up to 65,536 keys. Beyond that it is about 3% high, so that it is high enough.
    def at_most = @estimate.at_most
  end
end
