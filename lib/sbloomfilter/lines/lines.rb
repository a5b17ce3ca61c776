# frozen_string_literal: true

require_relative "../base/arguments"
require_relative "line_reader"
require_relative "reading"

class BloomFilter
  # The lines or records of a path or an IO. Every method that reads lines takes one of these, or
  # its keywords. Make one yourself to watch or stop the reading.
  #
  #   BloomFilter::Lines.new("users.csv", key: "email")
  class Lines
    # Whether the file at +path+ is in one of the formats that are decompressed.
    def self.compressed?(path) = Native::Pipeline.compressed?(File.binread(File.path(path), 16) || "")

    # A Lines for +source+, which may be one already.
    def self.from(source, **options)
      return new(source, **options) unless source.is_a?(self)
      raise ArgumentError, "give #{options.keys.first}: to Lines.new" unless options.empty?

      source
    end

    # [key:] A column or field: a name, a number from 1, or an Array of them.
    # [format:] +:csv+, +:tsv+ or +:jsonl+. With a key, the file's suffix is enough.
    # [delimiter:] The byte between the fields.
    # [header:] False for CSV or TSV that has none.
    # [terminator:] Records end in this byte, and all other bytes are kept.
    # [encoding:] The input's, which is converted to UTF-8. "binary" keeps its bytes, with no warning.
    # [skip:] How many lines to drop at the top. The next row is then the header.
    # [quotes:] False if a quote is an ordinary character.
    # [skip_bad:] Leaves out a broken record, and goes on.
    # [after:] The Lines that was read before, whose header stands for this one's too.
    # [threads:] The default is the cores there are, up to 8.
    def initialize(source, threads: nil, after: nil, **reading)
      @source = source.tap { Input.io?(source) }
      @threads = Arguments.threads(threads)
      raise TypeError, "after must be a Lines, not #{after.class}" unless after.nil? || after.is_a?(Lines)

      @earlier = after&.reader&.pipeline
      @reading = Reading.new(**reading)
    end

    # How many bytes have been read, before any decompression.
    def bytes_read = counts.bytes_read

    # The share of a regular file that has been read, or nil for any other source.
    def progress = reader&.progress

    # How many records have been picked so far.
    def picked = counts.picked

    # How many of all the records so far had a key.
    def keyed = counts.keyed

    # How many had none, as it was missing, null or empty.
    def keyless = counts.keyless

    # How many had a key that the filter had already.
    def repeated = counts.repeated

    # How many were left out: the broken ones, and the rows above a header that was searched for.
    def skipped = counts.broken + counts.title_rows

    # The counts that the command's --stats prints.
    def stats = { read: keyed + keyless + skipped, printed: counts.printed, repeated:, keyless:, skipped: }

    # Has the call that is reading return soon, as if the input ended after a line. Another thread
    # or a signal handler may call this.
    def stop
      @stopped = true
      self
    end

    protected

    attr_reader :reader

    private

    def counts = reader&.counts || LineReader::NO_COUNTS

    def report(message, _only_if_kept) = warn(["sbloomfilter", *@path, "warning", message].map(&:b).join(": "))

    def io? = Input.io?(@source)

    # Yields a LineReader, and returns how many records were picked. Afterwards a file that was opened
    # here is closed, and an IO stands just after the last record that was consumed.
    def read(backend, prints: false, may_stop_early: false, least_chunk: 0)
      reader = nil
      input = Input.new(@source)
      @path ||= input.name
      setup = [@reading.for(input), prints, [backend.chunk_size, least_chunk].max]
      Thread.handle_interrupt(Interrupts::HELD) do
        @reader = reader = LineReader.new(input, setup, may_stop_early, -> { @stopped }, &method(:report))
      end
      reader.pipeline.continue_after(@earlier) if @earlier
      backend.start(reader.pipeline, may_stop_early ? 1 : @threads)
      yield reader
      picked
    ensure
      Thread.handle_interrupt(Interrupts::HELD) { [reader&.leave, input&.close] }
    end
  end
end
