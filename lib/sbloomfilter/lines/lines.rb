# frozen_string_literal: true

require_relative "line_reader"

class BloomFilter
  # The lines of a path or an IO. Every method that reads lines takes one of these too. You need it
  # only for records that end in another byte, or to watch the progress.
  #
  #   BloomFilter::Lines.new("names", terminator: "\0")
  class Lines
    # Whether the file at +path+ is in one of the formats that are decompressed.
    def self.compressed?(path) = Native::Splitter.compressed?(File.binread(File.path(path), 16) || "")

    # With a +terminator+, records end in that byte and all other bytes are kept.
    def initialize(source, terminator: nil)
      unless terminator.nil? || (terminator.is_a?(String) && terminator.bytesize == 1)
        raise ArgumentError, "terminator must be a String of one byte, not #{terminator.inspect}"
      end

      @source = source
      @terminator = terminator&.getbyte(0)
    end

    # How many bytes have been read, before any decompression.
    def bytes_read = @input&.bytes_read || 0

    # The share of a regular file that has been read, or nil for any other source.
    def progress = @input&.progress

    # Yields a LineReader for +source+, which may be a Lines. Afterwards a file that was opened here
    # is closed, and an IO stands just after the last line that was consumed.
    def self.read(source, &) = (source.is_a?(self) ? source : new(source)).__send__(:read, &) # :nodoc:

    private

    def read
      input = @input = Input.new(@source)
      reader = LineReader.new(input, @terminator)
      yield reader
    ensure
      reader&.leave
      input&.close
    end
  end
end
