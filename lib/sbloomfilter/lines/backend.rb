# frozen_string_literal: true

class BloomFilter
  # Answers a pipeline's keys from a filter in any place.
  #
  # A place has one private method for this, <tt>answer_lines(op, pipeline, limit)</tt>. It applies
  # +CONTAINS+, +PREDICT+ or +ADD+ to some of the front chunk's next keys, up to +limit+, and gives the
  # pipeline their answers however it ends. The next keys are the pending ones, if there are any.
  class Backend
    ALL = 1 << 32
    TYPICAL_LINE = 64
    # How much further each look ahead goes than the last one could be used.
    LOOK_AHEAD = 4

    # +wanted+ is the answer that picks a key: whether it is new if it is added, or else found.
    def initialize(filter, op, wanted)
      # A filter that is frozen or closed refuses even an empty batch.
      filter.__send__(:pick_from_array, op, wanted, [], [], nil)
      @filter = filter
      @config = filter.__send__(:filter_config)
      @facts = @config.to_h
      @op = op
      @adds = op == Native::ADD
      @wanted = wanted
      @window = @adds ? 0 : 1
      # Where native code can answer by itself, it runs the loops of +round+ and +each_picked+ too.
      @native = filter.is_a?(BloomFilter) && @facts[:hash] != :custom
    end

    def chunk_size = (@filter.__send__(:slice_size) * TYPICAL_LINE).clamp(Native::Pipeline::CHUNK, 32 << 20)

    def start(pipeline, threads)
      @pipeline = pipeline
      pipeline.start(@config, @facts.values_at(:ignore_case, :trim), [@op, @wanted], @native ? threads : 1)
    end

    # Answers and consumes what it can in a moment, and returns the pipeline's step.
    def round
      return @pipeline.round(@filter) if @native

      step = @pipeline.fetch
      return step unless step == :ready

      begin
        answer(@op, ALL)
      ensure
        @pipeline.consume
      end
      :working
    end

    # Yields some of the front chunk's picked records, and adds none before the block has had the last.
    def each_picked(encoding, &)
      return @pipeline.each_picked(@filter, encoding, &) if @native

      @adds ? add_to_next_pick(encoding, &) : look_up_ahead(encoding, &)
    end

    # Answers up to +count+ keys, yields, and only then consumes their records and adds them. A key
    # that was found is added only if it is to be renewed, counted, or passed on to a rebuild.
    def before_consuming(count)
      answer(@adds ? Native::PREDICT : Native::CONTAINS, count)
      only_new = !@facts[:renew] && @facts[:kind] != :counting && !@filter.__send__(:rebuilding?)
      yield
      return @pipeline.consume unless @adds

      @pipeline.consume_unadded(only_new)
      answer(Native::ADD, ALL) while @pipeline.pending?
    end

    private

    def answer(op, limit) = @filter.__send__(:answer_lines, op, @pipeline, limit)

    # The keys that will not be picked go in one batch, and the key after them goes alone.
    def add_to_next_pick(encoding, &)
      @pipeline.each_picked(nil, encoding, &)
      answer(Native::PREDICT, @window) if @window.positive?
      unpicked = @pipeline.take_back_answers
      add_and_yield(unpicked, encoding, &) if unpicked.positive?
      unpicked += 1 if add_and_yield(1, encoding, &).zero?
      @window = unpicked * LOOK_AHEAD
    end

    # A key may be added though its call raises, and then the block must still get its record.
    def add_and_yield(count, encoding, &)
      begin
        answer(Native::ADD, count)
      ensure
        yielded = @pipeline.each_picked(nil, encoding, &)
      end
      yielded
    end

    # Once the block has added to the filter, the answers ahead may be wrong.
    def look_up_ahead(encoding)
      answer(Native::CONTAINS, @window)
      adds = @filter.num_set
      @pipeline.each_picked(nil, encoding) do |line|
        yield line
        break unless @filter.num_set == adds
      end
      @pipeline.take_back_answers
      @window = @filter.num_set == adds ? [@window * LOOK_AHEAD, ALL].min : 1
    end
  end
  private_constant :Backend
end
