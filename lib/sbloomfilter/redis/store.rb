# frozen_string_literal: true

require_relative "../base/request"
require_relative "creation"
require_relative "tokens"
require_relative "transfer"

class BloomFilter
  class Redis
    # One filter's bits on the server.
    class Store
      # Lua's unpack fails at 8,000 values, and a bit takes four. This many hold the server for
      # about a millisecond.
      BITS_PER_CALL = 1920
      ANSWERS_PER_RECEIPT = Layout::ANSWER_WORDS * Layout::ANSWERS_PER_WORD
      FIRST_BIT = Layout::BITS_AT * 8
      YES = "1".ord

      def self.open(shards, options, ttl)
        request = Request.new(BloomFilter, options)
        plan = request.plan
        creation = Creation.new(shards)
        header = creation.find
        creation.check_none_outside_namespace unless header
        header ||= plan && creation.find_or_create(plan, ttl) { "" }.first
        raise shards.missing("does not exist, or is gone") unless header

        header.check_agrees(request, ttl)
        new(shards, header)
      end

      # +batch_size+ is how many keys to gather, so that each shard gets a full call.
      attr_reader :plan, :batch_size

      def initialize(shards, header)
        @shards = shards
        @header = header
        @plan = header.plan
        @stamp = header.stamp
        @bits_end, @k, @limit = [header.bits_end, plan.to_h[:k], header.limit].map(&:to_s)
        @keys_per_call = [BITS_PER_CALL / plan.to_h[:k], ANSWERS_PER_RECEIPT].min
        @batch_size = @keys_per_call * header.shard_count.clamp(16, 256)
      end

      def name = @shards.name

      def include?(key) = read(*plan.locate(key, FIRST_BIT), 1) == "1"

      def add?(key) = write(*plan.locate(key, FIRST_BIT), 1) == "1"

      def include_each(keys)
        groups(keys).each_with_object([]) do |(shard, indices, offsets), found|
          answers = read(shard, offsets, indices.size)
          indices.each_with_index { |index, at| found[index] = answers.getbyte(at) == YES }
        end
      end

      # Yields the index of each key that it has added, and whether the key was new.
      #
      # Each call to the server sets its keys' bits, the count and a receipt in one step. If this
      # stops at any point, each key is added whole or not at all, and every yielded key is added.
      def add_each(keys)
        groups(keys).each do |shard, indices, offsets|
          write(shard, offsets, indices.size) do |answers|
            answers.delete("F").each_byte.with_index { |answer, at| yield indices[at], answer == YES }
          end
        end
      end

      def used = (0...@header.shard_count).sum { |shard| verified(shard, 0).unpack1("N") }

      # If this stops at any point, each shard is either empty or as it was, with a true count and
      # its old expiry. A key that is added meanwhile is kept whole or forgotten whole.
      def clear
        @header.shard_count.times do |shard|
          _, late = Tokens.with_one { |token| run(Script::CLEAR, shard, token) { |answer| answer == "1" } }
          raise too_late("it cleared a shard once or twice") if late
        end
      end

      def destroy = @shards.delete(@header)

      def download = Transfer.download(@header) { |shard| verified(shard, @header.shard_bytes).byteslice(4..) }

      private

      def groups(keys) = plan.group(keys, FIRST_BIT, @keys_per_call)

      def run(script, shard, *arguments, &expected)
        @shards.run(script, shard, @stamp, @bits_end, *arguments, &expected)
      end

      def read(shard, offsets, count)
        run(Script::READ, shard, @k, offsets) { |answers| answers.size == count && answers.match?(/\A[01]*\z/) }
      end

      # The block gets the answers, perhaps twice, even if an interrupt cuts the call short.
      def write(shard, offsets, count, &record)
        answers, late = Tokens.with_one do |token|
          again_if_interrupted(record) do
            run(Script::WRITE, shard, token, @k, offsets, @limit) { _1.size == count && _1.match?(/\A[01]*F*\z/) }
          end
        end
        # A second run finds no key new, so one new key proves that these are the first run's answers.
        raise too_late("the keys were there before it") if late && answers.match?(/\A0+F*\z/)
        raise plan.full_error if answers.end_with?("F")

        answers
      end

      # The keys may be added though the reply was never read, and then the receipt has the answers.
      # Timeout unwinds the stack with no exception that can be rescued.
      def again_if_interrupted(record)
        settled = yield.tap { |answers| record&.call(answers) }
      rescue StandardError => e
        settled = e
        raise
      ensure
        record_if_possible(record) { yield } if record && !settled # rubocop:disable Style/ExplicitBlockArgument
      end

      def record_if_possible(record)
        record.call(yield)
      rescue StandardError
        # The interrupt is what the caller has to hear of.
        nil
      end

      # The count of a shard's bits, checked against them, and then their first +length+ bytes.
      def verified(shard, length) = run(Script::COUNT, shard, length) { |answer| answer.size == 4 + length }

      def too_late(question)
        Error.new("a write to Redis took over #{Tokens::RECEIPT_SECONDS} seconds, and the client may have sent " \
                  "it again, so nothing can tell whether #{question}")
      end
    end
    private_constant :Store
  end
end
