# frozen_string_literal: true

class BloomFilter
  # As NativeAnswers, for a filter that takes its keys in Arrays: in Redis, or with a custom hash.
  class SlicedAnswers
    TYPICAL_LINE = 64

    # The block puts a question to some keys, and appends the places of those that say yes to an Array.
    def initialize(slice_size, facts, adds, wanted, &ask)
      @slice_size = slice_size
      @facts = facts
      @adds = adds
      @wanted = wanted
      @ask = ask
    end

    def parcel_size = (@slice_size * TYPICAL_LINE).clamp(Native::Pipeline::PARCEL, 32 << 20)

    def start(pipeline, _threads)
      (@pipeline = pipeline).start(nil, @facts.values_at(:ignore_case, :trim), [@adds, @wanted], 1)
    end

    def round
      step = @pipeline.fetch
      return step unless step == :ready

      answer(@adds ? Native::ADD : Native::INCLUDED, @pipeline.keys(@slice_size))
      @pipeline.deliver
      :working
    end

    # Only a key that is to be added, and seems new, ends a slice.
    def each_picked(encoding, &)
      keys = @pipeline.keys(@slice_size)
      found = ask(Native::INCLUDED, keys)
      @pipeline.tell(keys.size, found) unless @adds
      @pipeline.each_picked(nil, encoding, &)
      return unless @adds

      [-1, *([*0...keys.size] - found), keys.size - 1].uniq.each_cons(2) do |before, last|
        answer(Native::ADD, keys[(before + 1)..last])
        @pipeline.each_picked(nil, encoding, &)
      end
    end

    def before_adding(count)
      keys = @pipeline.keys([count, @slice_size].min)
      found = answer(Native::INCLUDED, keys)
      yield
      @pipeline.deliver
      ask(Native::ADD, @facts[:renew] == false ? keys.values_at(*([*0...keys.size] - found)) : keys)
    end

    private

    def ask(question, keys) = [].tap { |yes| @ask.call(question, keys, yes) }

    def answer(question, keys) = ask(question, keys).tap { |yes| @pipeline.tell(keys.size, yes) }
  end
  private_constant :SlicedAnswers
end
