# frozen_string_literal: true

require_relative "input"
require_relative "interrupts"
require_relative "warnings"

class BloomFilter
  # Keeps a native pipeline supplied from an Input.
  class LineReader
    Counts = Struct.new(:bytes_read, :picked, :printed, :repeated, :keyed, :keyless, :broken, :title_rows, :warnings)
    NO_COUNTS = Counts.new(*[0] * Counts.members.size).freeze

    attr_reader :pipeline, :counts

    # +setup+ is what makes a pipeline. +may_stop_early+ is for a caller that may well leave early. +stopped+
    # says whether to stop, and the block is that of Warnings.
    def initialize(input, setup, may_stop_early, stopped, &)
      @input = input
      @reading, _, @chunk_size = setup
      @may_stop_early = may_stop_early && !input.own?
      @stopped = stopped
      left = input.resume(@reading)
      @pipeline = left.is_a?(Native::Pipeline) ? left : Native::Pipeline.new(*setup).tap { _1.resume_at(left) if left }
      @counts = NO_COUNTS
      @warnings = Warnings.new(@pipeline, @reading[:key], &)
    end

    def encoding = pipeline.transcoded? ? Encoding::UTF_8 : @input.encoding

    def progress = @input.size&.then { |size| [counts.bytes_read.fdiv(size), 1.0].min }

    # Yields until the input is consumed. The block runs the pipeline, and returns its step.
    def each_round(&)
      attach
      until @done || @stopped.call
        case naming(&)
        when :needs_input then feed
        when :file_ended then @done = @input.last_file?
        end
        count
      end
      @warnings.check_key(counts)
    end

    # Yields while the front chunk has records that are not consumed.
    def each_chunk
      each_round { pipeline.fetch.tap { |step| count && yield if step == :ready } }
    end

    # Hands back to the caller's IO whatever was read and not consumed.
    def leave
      return unless pipeline.ours?

      pipeline.attach(nil)
      # A signal handler may have raised just after a read.
      pipeline.supply(@input.buffer)
      @counts = Counts.new(*pipeline.counts)
      @done || @input.own? ? pipeline.close : give_back
      @warnings.after_round(counts)
      @warnings.finish(counts)
    end

    private

    def give_back
      # Only the pipeline knows that a file of ARGF has ended.
      rest = pipeline.unread if @input.last_file?
      return @input.suspend(@reading, pipeline) unless rest && @input.give_back(rest)

      @input.suspend(@reading, pipeline.checkpoint)
      pipeline.close
    end

    def naming
      yield
    rescue FormatError => e
      raise unless @input.own? && e.message.start_with?("line ")

      raise e.exception("#{@input.name.b}: #{e.message.b}".force_encoding(Encoding::UTF_8)), cause: nil
    end

    def count = @warnings.after_round(@counts = Counts.new(*pipeline.counts))

    def attach = pipeline.attach((@input.file_or_pipe unless @may_stop_early))

    def feed
      length = @may_stop_early ? Input::SMALL_READ : @chunk_size
      note_idle unless Interrupts.when_ready(@input.io) { @input.read(pipeline, length) || true }
      attach
    end

    def note_idle
      pipeline.note_idle
      @warnings.check_key(counts)
    end
  end
  private_constant :LineReader
end
