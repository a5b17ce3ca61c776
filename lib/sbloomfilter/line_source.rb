# frozen_string_literal: true

class BloomFilter
  # Feeds the native line splitter from a path or an IO.
  class LineSource
    CHUNK = 128 << 10
    # From this size on, a second thread saves more than it costs.
    LARGE = 1 << 20

    def self.gzip?(path) = File.path(path).b.end_with?(".gz")

    def self.open(source, terminator = nil)
      lines = new(source, terminator)
      yield lines
    ensure
      lines&.close
    end

    # +terminator+ is the byte that ends a record, or nil for lines of text.
    attr_reader :encoding, :terminator, :bytes_read

    def initialize(source, terminator)
      @terminator = terminator
      @buffer = String.new
      @bytes_read = 0
      @io = io?(source) ? source : open_path(source)
      # readpartial hands over what a pipe has now, where read would wait for a whole chunk.
      @reader = @io.respond_to?(:readpartial) ? :readpartial : :read
      @encoding = (@io.external_encoding if @io.respond_to?(:external_encoding)) || Encoding.default_external
      raise FormatError, "the text is #{@encoding}; convert it to UTF-8 first" unless @encoding.ascii_compatible?
    end

    # The next chunk, or nil at the end. ARGF gives "" between two files.
    def read
      @io.public_send(@reader, CHUNK, @buffer)&.tap { |chunk| @bytes_read += chunk.bytesize }
    rescue EOFError
      nil
    end

    # The file, if native code may read it directly and will gain by that.
    def large_file = (@file if @io.equal?(@file) && @file.stat.file? && @file.size >= LARGE)

    # The share of a regular file that has been read, or nil for any other source.
    def progress = (@file.sysseek(0, IO::SEEK_CUR).fdiv(@file.size) if @file&.stat&.file? && @file.size.positive?)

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
      return @file unless LineSource.gzip?(path)

      require_relative "gunzip"
      Gunzip.new(@file)
    end
  end
  private_constant :LineSource
end
