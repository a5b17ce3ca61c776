# frozen_string_literal: true

require_relative "lines"

class BloomFilter
  # One call that reads lines: it has their keys answered, and hands over those that are picked.
  class LineCall
    # A slow reader gets this much at a time, so that little is ever written and not yet added.
    LEAST_PIECE = 4096
    QUICK_WRITE = 0.02
    # Where each write comes before its lines are consumed, threads start afresh for each chunk.
    LARGE_CHUNK = 4 * Native::Pipeline::CHUNK

    def initialize(lines, backend)
      @lines = lines
      @backend = backend
      @text = String.new
      @piece = LEAST_PIECE
    end

    # Returns how many records were picked.
    def run(into, claim:, &block)
      check_output(into, block)
      @into = into
      least_chunk = into && !claim ? LARGE_CHUNK : 0
      @lines.__send__(:read, @backend, prints: !into.nil?, may_stop_early: !block.nil?, least_chunk:) do |reader|
        @reader = reader
        @pipeline = reader.pipeline
        next reader.each_chunk { @backend.each_picked(reader.encoding, &block) } if block
        next reader.each_round { @backend.round } unless into

        claim ? answer_and_write(reader) : reader.each_chunk { write_and_consume }
      end
    end

    private

    def check_output(into, block)
      raise ArgumentError, "give a block or into:, not both" if block && into
      raise TypeError, "into must respond to write, which #{into.class} does not" if into && !into.respond_to?(:write)
    end

    # The lines before an error were added, so +into+ must still get them.
    def answer_and_write(reader)
      @pipeline.take_text(@text)
      reader.each_round do
        @backend.round
      ensure
        @pipeline.take_text(@text)
        write
      end
    end

    def write_and_consume
      @backend.before_consuming(@pipeline.keys_within(@piece)) do
        @pipeline.preview(@text)
        @piece = (quick? { write } ? @piece * 2 : @piece / 4).clamp(LEAST_PIECE, 1 << 30)
      end
    end

    # What is still in an IO's buffer has not been written.
    def write
      return if @text.empty? || !@pipeline.ours?

      text = @text.force_encoding(encoding)
      text.delete_prefix!("\uFEFF") if @pipeline.transcoded? && !writes_unicode?
      # Any other writer may keep its String.
      @text = String.new unless @into.is_a?(IO)
      @into.write(text)
      @into.flush if @into.respond_to?(:flush)
    end

    # Bytes of no known encoding are taken to be in the writer's, so that it does not convert them.
    def encoding
      return @reader.encoding unless [Encoding::BINARY, Encoding::US_ASCII].include?(@reader.encoding)

      wanted = @into.external_encoding if @into.respond_to?(:external_encoding)
      wanted&.ascii_compatible? ? wanted : @reader.encoding
    end

    # Any other encoding has no byte-order mark.
    def writes_unicode?
      wanted = @into.external_encoding if @into.respond_to?(:external_encoding)
      [nil, Encoding::BINARY].include?(wanted) || wanted.name.start_with?("UTF")
    end

    def quick?
      start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
      yield
      Process.clock_gettime(Process::CLOCK_MONOTONIC) - start < QUICK_WRITE
    end
  end
  private_constant :LineCall
end
