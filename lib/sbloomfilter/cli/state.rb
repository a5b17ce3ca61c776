# frozen_string_literal: true

require_relative "../lines/transaction"
require_relative "output"

class BloomFilter
  module CLI
    # The two ways in which uniq --state stores the lines that it prints.
    class State
      def initialize(input, repeated:)
        @input = input
        @repeated = repeated
      end

      # A transaction keeps digests, which a filter with the hash of 2007 cannot take.
      def uniq(filter, into)
        @filter = filter
        @input.replayable? && filter.stats[:hash] == :xxh3 ? store_at_end(into) : store_as_it_goes(into)
      end

      # After a failure of the storing, or of closing the filter, a second run would not print all the lines.
      def explaining
        yield
      rescue Failure, *Failure::CAUSES => e
        raise unless @is_printed

        raise Failure, "the output is complete, so keep it, but not all its lines were stored: #{Failure.describe(e)}"
      end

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
        @is_printed = true
        transaction.commit
      end
    end
  end
end
