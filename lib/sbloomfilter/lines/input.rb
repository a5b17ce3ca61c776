# frozen_string_literal: true

require_relative "../base/errors"

class BloomFilter
  # The bytes of a path or an IO, a buffer at a time.
  class Input
    # An IO can take this much back, even from a pipe.
    SMALL_READ = 8192
    UTF16 = [Encoding::UTF_16LE, Encoding::UTF_16BE].freeze
    UNDECODED = [Encoding::UTF_8, Encoding::US_ASCII, Encoding::BINARY].freeze
    COMPRESSED_NAME = /\.(gz|zst|bz2|xz)\z/ni
    # Where an IO keeps the lines that it could not take back, or else a checkpoint.
    LEFT_OVER = :@bloom_filter_lines

    # +size+ is that of a regular file that was opened here.
    attr_reader :io, :buffer, :encoding, :size

    # False for a path. Anything else is refused.
    def self.io?(source)
      return true if source.respond_to?(:readpartial)
      # A Pathname can read too, but starts again at each call.
      return false if source.respond_to?(:to_path) || source.respond_to?(:to_str)
      return true if source.respond_to?(:read)

      raise TypeError, "lines must come from a path or an IO, not #{source.class}"
    end

    def initialize(source)
      @buffer = String.new
      @io = Input.io?(source) ? source : open_path(source)
      # readpartial hands over what a pipe has now, where read would wait for a whole buffer.
      @reader = @io.respond_to?(:readpartial) ? :readpartial : :read
      @encoding = (@io.external_encoding if @io.respond_to?(:external_encoding)) || Encoding.default_external
      return if @encoding.ascii_compatible? || @encoding.name.start_with?("UTF-16")

      raise FormatError, "the text is #{@encoding}; convert it to UTF-8 first"
    end

    def name = (@io.path if @io.respond_to?(:path))

    # The encoding of an IO that names UTF-16, or whose own lines Ruby would convert.
    def encoding_to_decode
      converts = !own? && @io.respond_to?(:internal_encoding) && @io.internal_encoding
      encoding if UTF16.include?(encoding) || (converts && !UNDECODED.include?(encoding))
    end

    # The IO, if the pipeline's threads can read it by themselves.
    def file_or_pipe = (@io if descriptor? && @io.stat.then { |stat| stat.file? || stat.pipe? })

    # Gives the pipeline one read of up to +length+ bytes, or the end of a file. ARGF gives "" between
    # two files.
    def read(pipeline, length)
      return @last_byte = pipeline.read_once(@io, length)&.chr || @last_byte if descriptor?

      bytes = next_bytes(length)
      @between_files = bytes == ""
      return pipeline.end_file if bytes.nil? || bytes.empty?

      @buffer.replace(bytes) unless bytes.equal?(@buffer)
      @last_byte = @buffer.byteslice(-1)
      pipeline.supply(@buffer)
    end

    # Whether the file that has ended was the last. ARGF has several.
    def last_file? = !@between_files

    # Whether the file was opened here.
    def own? = !@file.nil?

    def close = @file&.close

    # Makes +bytes+, which were the last to be read, the next again. Returns whether it could.
    def give_back(bytes)
      return true if bytes.empty? || seek_back(bytes.bytesize)

      io = @io.respond_to?(:seek) && @io.respond_to?(:to_io) ? @io.to_io : @io
      io.respond_to?(:ungetc) && !io.ungetc(bytes.force_encoding(encoding))
    rescue IOError
      false
    end

    # Leaves +state+ with the IO for the next reader. With a pipeline, one byte goes back, so that the
    # IO is not at its end while there are lines to come.
    def suspend(reading, state)
      unread_byte = @last_byte if @last_byte && state.is_a?(Native::Pipeline) && last_file? && give_back(@last_byte.dup)
      @io.instance_variable_set(LEFT_OVER, [state, reading, position, unread_byte, @between_files]) unless @io.frozen?
    end

    # The state that was left with the IO, unless that has moved since.
    def resume(reading)
      return unless @io.instance_variable_defined?(LEFT_OVER)

      state, its_reading, its_position, unread_byte, between_files = @io.instance_variable_get(LEFT_OVER)
      if its_position == position && its_reading != reading && state.is_a?(Native::Pipeline)
        raise ArgumentError, "an earlier call has read ahead in this IO; go on with the same keywords, or rewind it"
      end

      @io.remove_instance_variable(LEFT_OVER)
      return unless [its_reading, its_position] == [reading, position]

      @between_files = between_files
      @io.read(1) if (@last_byte = unread_byte)
      state
    end

    private

    def open_path(path)
      @file = File.new(path, File::RDONLY, binmode: true, external_encoding: Encoding.default_external)
      @size = @file.stat.then { |stat| stat.size? if stat.file? }
      return @file unless @file.stat.file? && @file.path.b.match?(COMPRESSED_NAME)
      return @file if size && Native::Pipeline.compressed?(@file.pread(16, 0))

      @file.close
      raise FormatError, "its name says that it is compressed, but it is not gzip, zstd, bzip2 or xz data"
    end

    # Whether reading the IO's descriptor is the same as reading the IO: nothing is in Ruby's buffer.
    def descriptor?
      @io.is_a?(IO) && @io.method(:readpartial).owner == IO && !@io.sysseek(0, IO::SEEK_CUR).nil?
    rescue Errno::ESPIPE
      true
    rescue IOError
      false
    end

    def next_bytes(length)
      @io.public_send(@reader, length, @buffer)
    rescue EOFError
      nil
    end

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
