# frozen_string_literal: true

require_relative "input"
require_relative "interrupts"

class BloomFilter
  # Keeps a native pipeline supplied from an Input.
  class LineReader
    attr_reader :pipeline, :bytes_read, :picked, :keyed, :keyless

    # +setup+ is what makes a pipeline. +may_stop_early+ is for a caller that may well leave early. The block
    # says whether to stop.
    def initialize(input, setup, may_stop_early, &stopped)
      @input = input
      @reading, _, @chunk_size = setup
      @may_stop_early = may_stop_early && !input.own?
      @stopped = stopped
      left = input.resume(@reading)
      @pipeline = left.is_a?(Native::Pipeline) ? left : start(setup, left || 0)
    end

    def encoding = pipeline.transcoded? ? Encoding::UTF_8 : @input.encoding

    def progress = @input.size&.then { |size| [bytes_read.to_i.fdiv(size), 1.0].min }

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
      count
      @done || @input.own? ? pipeline.close : give_back
    end

    private

    def give_back
      rest = pipeline.unread if @input.mark.empty?
      return @input.suspend(@reading, pipeline) unless rest && @input.give_back(rest)

      @input.suspend(@reading, pipeline.lines_used)
      pipeline.close
    end

    def start(setup, lines_used)
      Native::Pipeline.new(*setup).tap do |fresh|
        fresh.supply(@input.mark)
        fresh.count_from(lines_used)
      end
    end

    def naming
      yield
    rescue FormatError => e
      raise unless @input.own? && e.message.start_with?("line ")

      raise e.exception("#{@input.name.b}: #{e.message.b}".force_encoding(Encoding::UTF_8)), cause: nil
    end

    def count = (@bytes_read, @picked, @keyed, @keyless = pipeline.counts)

    def attach = pipeline.attach((@input.file_or_pipe unless @may_stop_early))

    def feed
      Interrupts.when_ready(@input.io) { @input.read(pipeline, @may_stop_early ? Input::SMALL_READ : @chunk_size) }
      attach
    end
  end
  private_constant :LineReader
end
