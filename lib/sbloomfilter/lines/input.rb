# frozen_string_literal: true

require_relative "../base/errors"

class BloomFilter
  # The bytes of a path or an IO, a chunk at a time.
  class Input
    # An IO can take this much back, even from a pipe.
    SMALL_CHUNK = 8192
    # From this size on, a second thread saves more than it costs.
    LARGE = 1 << 20
    COMPRESSED_NAME = /\.(gz|zst|bz2|xz)\z/ni
    # Where an IO that cannot take its bytes back keeps the lines that were not used.
    LEFT_OVER = :@bloom_filter_lines

    attr_reader :chunk, :encoding, :bytes_read

    def initialize(source)
      @chunk = String.new
      @bytes_read = 0
      @io = io?(source) ? source : open_path(source)
      # readpartial hands over what a pipe has now, where read would wait for a whole chunk.
      @reader = @io.respond_to?(:readpartial) ? :readpartial : :read
      @encoding = (@io.external_encoding if @io.respond_to?(:external_encoding)) || Encoding.default_external
      raise FormatError, "the text is #{@encoding}; convert it to UTF-8 first" unless @encoding.ascii_compatible?
    end

    # Fills +chunk+, or returns false at the end of a file. ARGF gives "" between two files.
    def read(sparingly)
      bytes = next_bytes(sparingly && !own? ? SMALL_CHUNK : Native::Splitter::CHUNK)
      @ended = bytes.nil?
      return false if @ended || bytes.empty?

      @chunk.replace(bytes) unless bytes.equal?(@chunk)
      @bytes_read += @chunk.bytesize
      @last_byte = @chunk.byteslice(-1)
      true
    end

    def ended? = @ended

    # Whether the file was opened here.
    def own? = !@file.nil?

    def large_file = (@file if regular_size && regular_size >= LARGE)

    def progress = (@file.sysseek(0, IO::SEEK_CUR).fdiv(regular_size) if regular_size)

    def close = @file&.close

    # Makes +bytes+, which were the last to be read, the next again. Tells whether it could.
    def give_back(bytes)
      return true if bytes.empty? || seek_back(bytes.bytesize)

      io = @io.respond_to?(:seek) && @io.respond_to?(:to_io) ? @io.to_io : @io
      io.respond_to?(:ungetc) && !io.ungetc(bytes.force_encoding(encoding))
    rescue IOError
      false
    end

    # Leaves +state+ with the IO for the next reader. One byte goes back, so that the IO is not at
    # its end while there are lines to come.
    def suspend(terminator, state)
      owed = @last_byte if @last_byte && give_back(@last_byte.dup)
      @io.instance_variable_set(LEFT_OVER, [state, terminator, position, owed]) unless @io.frozen?
    end

    # The state that was left with the IO, unless that has moved since.
    def resume(terminator)
      return unless @io.instance_variable_defined?(LEFT_OVER)

      state, *circumstances, @last_byte = @io.remove_instance_variable(LEFT_OVER)
      return unless circumstances == [terminator, position]

      @io.read(1) if @last_byte
      state
    end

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
      return @file unless regular_size && @file.path.b.match?(COMPRESSED_NAME)
      return @file if Native::Splitter.compressed?(@file.pread(16, 0))

      @file.close
      raise FormatError, "its name says that it is compressed, but it is not gzip, zstd, bzip2 or xz data"
    end

    def next_bytes(length)
      @io.public_send(@reader, length, @chunk)
    rescue EOFError
      nil
    end

    def regular_size = (@file.stat.then { |stat| stat.size? if stat.file? } if own? && !@file.closed?)

    def seek_back(length)
      @io.respond_to?(:seek) && @io.seek(-length, IO::SEEK_CUR)
    rescue SystemCallError, ArgumentError
      false
    end

    def position
      @io.pos if @io.respond_to?(:pos)
    rescue SystemCallError, IOError, ArgumentError
      nil
    end
  end
  private_constant :Input
end
