# frozen_string_literal: true

require_relative "input"

class BloomFilter
  # Keeps a native splitter supplied from an Input.
  class LineReader
    # +terminator+ is the byte that ends a record, or nil for lines of text.
    attr_reader :splitter, :terminator

    def initialize(input, terminator)
      @input = input
      @terminator = terminator
      @splitter = input.resume(terminator) || Native::Splitter.new(terminator)
    end

    def encoding = @input.encoding

    # Yields each time that the splitter has lines, until the block has consumed them all, and
    # returns the sum of the block's values. +sparingly+ is for a caller that may well leave early.
    def sum(sparingly: false)
      total = 0
      until @done
        case splitter.step
        when :lines then total += yield
        when :hungry then @input.read(sparingly) ? splitter.supply(@input.chunk) : splitter.end_file
        when :file_ended then @done = @input.ended?
        end
      end
      total
    end

    # The file, if native code may read it directly and will gain by that.
    def large_file = @input.large_file

    # Hands back to the caller's IO whatever was read and not consumed.
    def leave
      return if @done || @input.own?

      splitter.supply(@input.chunk)
      rest = splitter.unread
      @input.suspend(terminator, splitter) unless rest && @input.give_back(rest)
    end
  end
  private_constant :LineReader
end
