# frozen_string_literal: true

class BloomFilter
  # Feeds the native line splitter from a path or an IO.
  class LineSource
    CHUNK = 128 << 10
    # From this size on, a second thread saves more than it costs.
    LARGE = 1 << 20

    def self.open(source)
      lines = new(source)
      yield lines
    ensure
      lines&.close
    end

    attr_reader :encoding

    def initialize(source)
      @buffer = String.new
      @io = io?(source) ? source : open_path(source)
      # readpartial hands over what a pipe has now, where read would wait for a whole chunk.
      @reader = @io.respond_to?(:readpartial) ? :readpartial : :read
      @encoding = (@io.external_encoding if @io.respond_to?(:external_encoding)) || Encoding.default_external
      raise FormatError, "the text is #{@encoding}; convert it to UTF-8 first" unless @encoding.ascii_compatible?
    end

    # The byte that ends a record, or nil for lines of text.
    def terminator = nil

    # The next chunk, or nil at the end. ARGF gives "" between two files.
    def read
      @io.public_send(@reader, CHUNK, @buffer)
    rescue EOFError
      nil
    end

    # The file, if native code may read it directly and will gain by that.
    def large_file = (@file if @io.equal?(@file) && @file.stat.file? && @file.size >= LARGE)

    # Closes only a file that was opened here.
    def close = @file&.close

    private

    def io?(source)
      return true if source.respond_to?(:readpartial)
      # A Pathname can read too, but starts again at each call.
      return false if source.respond_to?(:to_path) || source.respond_to?(:to_str)
      return true if source.respond_to?(:read)

      raise TypeError, "lines must come from a path or an IO, not #{source.class}"
    end

    def open_path(path)
      @file = File.new(path, File::RDONLY, binmode: true, external_encoding: Encoding.default_external)
      return @file unless File.path(path).b.end_with?(".gz")

      require_relative "gunzip"
      Gunzip.new(@file)
    end
  end
  private_constant :LineSource
end
