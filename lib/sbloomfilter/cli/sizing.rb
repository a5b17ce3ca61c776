# frozen_string_literal: true

require_relative "sample"

class BloomFilter
  module CLI
    # Chooses the filter for some input. With no --capacity, it can always grow.
    class Sizing
      # For a stream: 6 MB. Every layer that this spares is a probe less for each line.
      FIRST_CAPACITY = 1_000_000
      # Small files get one size, so that their filters can be merged.
      LEAST_FITTED = 1_000

      # +exact+ is for a filter that is kept, and so is worth a first pass over any regular file.
      def initialize(options, input, exact: false)
        @options = options
        @input = input
        @exact = exact
        @making = options.making
        @rules = @making.slice(:ignore_case, :trim)
      end

      def filter
        capacity = distinct(loose: true) unless @options[:capacity] || @options[:window]
        return stored { |kind, keywords| kind.new(**keywords) } unless capacity

        BloomFilter.new(capacity: [capacity, LEAST_FITTED].max, on_full: :grow, **@making)
      end

      # Yields the class and the keywords of a filter that more input may follow.
      def stored
        growth = @options[:grow] || !@options[:capacity] ? { on_full: :grow } : {}
        return yield Expiring, { capacity: FIRST_CAPACITY, renew: false, **growth, **@making } if @options[:window]
        return yield BloomFilter, { **growth, **@making } if @options[:capacity]

        yield Scalable, { capacity: [FIRST_CAPACITY, *distinct].max, **@making }
      end

      private

      # Nil if it would cost too much to know. A +loose+ bound suits only a filter that is not kept.
      def distinct(loose: false)
        return @distinct if defined?(@distinct)

        @distinct = (@exact ? first_pass : estimated(loose)) if @input.regular_files?
      end

      def estimated(loose)
        sample = Sample.new(@input.paths, @options.reading, @rules)
        distinct = sample.distinct
        return distinct if distinct || !@input.plain_files?

        (sample.bound if loose) || first_pass
      rescue Failure, SystemCallError
        # The real pass meets the fault too, after the records before it.
        nil
      end

      def first_pass
        all = DistinctLines.new(**@rules)
        @input.each(quiet: true) { |lines| all.add(lines) }
        all.at_most
      end
    end
  end
end
