# frozen_string_literal: true

require_relative "../filter/batches"
require_relative "job"

class BloomFilter
  class Redis
    # The calls for one key and for many. A class that includes this has a Store in +@store+.
    module Keys
      include Batches

      # Keys that are at hand, in an Array or a file, go in larger slices than those that come one by one.
      BUFFERS_PER_SLICE = 32
      LARGEST_SLICE = 1 << 20

      # A pipeline's next keys, which stay in the pipeline.
      LineKeys = Struct.new(:pipeline, :size) do # rubocop:disable Lint/StructNewOverride
        def first(count) = LineKeys.new(pipeline, count)
      end
      private_constant :BUFFERS_PER_SLICE, :LARGEST_SLICE, :LineKeys

      # How many keys have been passed to this object's adding methods, new or not.
      attr_reader :num_set

      # Whether the key may have been added.
      def include?(key, &) = ask(Native::CONTAINS, key, &).positive?
      alias member? include?

      # The same, and false for what cannot be a key.
      def ===(other, &) = Arguments.no_block(&) || Native.as_key(other).then { |key| !key.nil? && include?(key) }

      # Whether the key was surely never added. Changes nothing.
      def new_entry?(key, &) = !include?(key, &)
      alias exclude? new_entry?

      # Adds the key. Returns self if it was new, and nil otherwise. Among all the clients that
      # add one key, only one is told that it is new.
      def add?(key, &) = (self if add_one(Native::ADD_IF_NEW, key, &))

      # Adds the key and returns self.
      def add(key, &)
        add_one(Native::ADD, key, &)
        self
      end
      alias << add

      # Adds the key and returns nil.
      def insert(key, &)
        add(key, &)
        nil
      end

      private

      def ask(op, key, &)
        Arguments.no_block(&)
        Job.new(@store, op, [key]).run.first
      end

      def add_one(op, key, &)
        check_not_frozen
        answer = ask(op, key, &)
        @num_set += 1
        answer.positive?
      end

      def check_not_frozen
        raise FrozenError.new("can't modify frozen #{self.class}: #{inspect}", receiver: self) if frozen?
      end

      def rebuilding? = !@store.state.replacement_view.nil?

      def buffer_size = @store.state.view.slice_size

      def slice_size = [buffer_size * BUFFERS_PER_SLICE, LARGEST_SLICE].min

      def find_each(items, &key_of)
        found = []
        each_slice_of_keys(items, key_of) { |keys, _| found.concat(Job.new(@store, Native::CONTAINS, keys).run.found) }
        found
      end

      def any_answer?(wanted, items, &key_of)
        slices_of_keys(items, key_of).any? { |keys| find_each(keys).include?(wanted) }
      end

      # Unlike +each_slice_of_keys+, this yields nothing after an error, so leaving it early cannot swallow one.
      def slices_of_keys(items, key_of)
        return items.each_slice(slice_size) if items.is_a?(Array) && !key_of

        entries = Arguments.enumerable(items).enum_for(:each).each_entry
        entries.lazy.map { |item| Native.frozen_key(key_of ? key_of.call(item) : item) }.each_slice(buffer_size)
      end

      # An Array's keys need no copies. The filter may grow from one slice to the next.
      def each_slice_of_keys(items, key_of)
        return super if key_of || !items.is_a?(Array)

        start = 0
        until start.positive? && start >= items.size
          size = slice_size
          slice = items[start, size]
          yield slice, slice
          start += size
        end
      end

      # The keys go shard by shard, so after an error those that were answered are picked, in order.
      def pick_from_array(op, wanted, keys, items, picked)
        adds = op != Native::CONTAINS
        check_not_frozen if adds
        job = Job.new(@store, op, keys)
        begin
          job.run(salvage: !picked.nil?)
        ensure
          count = job.batch.pick(wanted, items, picked)
          @num_set += job.batch.answered if adds
        end
        count
      end

      def answer_lines(op, pipeline, limit)
        keys = LineKeys.new(pipeline, pipeline.batch_size([limit, slice_size].min))
        job = Job.new(@store, op, keys)
        begin
          job.run(salvage: op == Native::ADD && !pipeline.pending?)
        ensure
          Thread.handle_interrupt(Interrupts::HELD) do
            added = pipeline.set_answers(op, job.batch.found)
            @num_set += added if added.positive?
          end
        end
      end
    end
    private_constant :Keys
  end
end
