# frozen_string_literal: true

require "zlib"

class BloomFilter
  # Reads a gzip file to its end. Zlib::GzipReader stops in silence after the first member,
  # and logs that were joined with cat have several.
  class Gunzip
    # Deflate expands by 1,032 at most, so one step gives no more than 17 MB.
    STEP = 16 << 10
    GZIP = Zlib::MAX_WBITS + 16

    def initialize(file)
      @file = file
      @inflater = Zlib::Inflate.new(GZIP)
      @input = String.new
    end

    def read(_length, buffer)
      buffer.clear
      while buffer.empty?
        return unless refill

        inflate_into(buffer)
      end
      buffer
    rescue Zlib::Error => e
      raise FormatError, "damaged gzip data: #{e.message}"
    end

    private

    def refill
      @file.readpartial(STEP, @input) if @input.empty?
      true
    rescue EOFError
      raise FormatError, "truncated gzip data" if @inflater.total_in.positive?

      false
    end

    def inflate_into(buffer)
      text = @inflater.inflate(@input)
      buffer << text
      # Freed now, as the GC would let tens of megabytes of these pile up.
      text.clear
      @input.clear
      return unless @inflater.finished?

      @input = @inflater.flush_next_out
      @inflater.reset
    end
  end
  private_constant :Gunzip
end
