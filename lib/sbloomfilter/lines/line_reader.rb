# frozen_string_literal: true

require_relative "input"

class BloomFilter
  # Keeps a native pipeline supplied from an Input.
  class LineReader
    attr_reader :pipeline, :bytes_read, :picked, :keyed, :keyless

    # +setup+ is what makes a pipeline. +sparing+ is for a caller that may well leave early. The block
    # tells whether to stop.
    def initialize(input, setup, sparing, &stopped)
      @input = input
      @reading, _, @parcel_size = setup
      @sparing = sparing && !input.own?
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
        raise Error, "a forked process cannot go on reading its parent's lines" unless pipeline.ours?

        case naming(&)
        when :hungry then feed
        when :file_ended then @done = last_file?
        end
        count
      end
    end

    # Yields while the front parcel has records that are not consumed.
    def each_parcel
      each_round { pipeline.fetch.tap { |step| count && yield if step == :ready } }
    end

    # Hands back to the caller's IO whatever was read and not consumed.
    def leave
      pipeline.attach(nil)
      count
      return pipeline.close if @done || @input.own? || !pipeline.ours?

      rest = pipeline.unread if @input.mark.empty?
      return @input.suspend(@reading, pipeline) unless rest && @input.give_back(rest)

      @input.suspend(@reading, pipeline.lines_used)
      pipeline.close
    end

    private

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

    def attach = pipeline.attach(@attached = (@input.descriptor unless @sparing))

    # ARGF has several.
    def last_file? = @attached || @input.ended?

    def feed
      @input.when_ready do
        next if @attached
        next pipeline.end_file unless @input.read(@sparing ? Input::SMALL_CHUNK : @parcel_size)

        pipeline.supply(@input.chunk)
        attach
      end
    end
  end
  private_constant :LineReader
end
