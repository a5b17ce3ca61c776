# frozen_string_literal: true

require_relative "../lines/transaction"
require_relative "output"

class BloomFilter
  module CLI
    # The two ways in which uniq --state stores the lines that it prints.
    class State
      def initialize(filter, input, repeated:)
        @filter = filter
        @input = input
        @repeated = repeated
      end

      # A transaction keeps digests, which a filter with the hash of 2007 cannot take.
      def uniq(into) = @input.replayable? && @filter.stats[:hash] == :xxh3 ? store_at_end(into) : store_as_it_goes(into)

      private

      def store_as_it_goes(into)
        @input.stopping_on_signals do
          @input.each { |lines| @filter.add_lines(lines, repeated: @repeated, into:) }
        ensure
          Output.sync
        end
      end

      # The run has succeeded once all its lines are out, so a signal after that is too late.
      def store_at_end(into)
        transaction = Transaction.new(@filter, repeated: @repeated)
        @input.each { |lines| transaction.add_lines(lines, into) }
        Output.sync
        Streams::SIGNALS.each { |name| trap(name, "IGNORE") }
        commit(transaction)
      end

      def commit(transaction)
        transaction.commit
      rescue *Failure::CAUSES => e
        raise Error, "the output is complete, so keep it, but not all its lines were stored: #{Failure.describe(e)}"
      end
    end
  end
end
