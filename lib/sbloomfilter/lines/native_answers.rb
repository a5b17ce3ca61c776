# frozen_string_literal: true

class BloomFilter
  # Answers a pipeline's keys from a filter in memory or in a file. No key becomes a Ruby object.
  class NativeAnswers
    # +wanted+ is the answer that picks a key: whether it is new if it is added, or else found.
    def initialize(filter, facts, adds, wanted)
      @filter = filter
      @facts = facts
      @question = [adds, wanted]
    end

    def parcel_size = Native::Pipeline::PARCEL

    def start(pipeline, threads)
      (@pipeline = pipeline).start(@filter, @facts.values_at(:ignore_case, :trim), @question, threads)
    end

    # Answers and consumes what it can in a moment, and returns the pipeline's step.
    def round = @pipeline.round(@filter)

    # Yields the front parcel's picked records, and adds none before the block has had the last.
    def each_picked(encoding, &) = @pipeline.each_picked(@filter, encoding, &)

    # Looks for as many of +count+ keys as there is room for, yields, and then adds and consumes them. A key
    # that was found may expire meanwhile, and must not start a new life unseen.
    def before_adding(count)
      @pipeline.look(@filter, count)
      yield
      @pipeline.remember(@filter, @facts[:renew] == false)
    end
  end
  private_constant :NativeAnswers
end
