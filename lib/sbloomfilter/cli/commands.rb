# frozen_string_literal: true

require_relative "filter_file"
require_relative "report"
require_relative "state"
require_relative "streams"

class BloomFilter
  module CLI
    # One method for each command. No line passes through a Ruby object.
    class Commands
      # For a stream: 6 MB. Every layer that this spares is a probe less for each line.
      FIRST_CAPACITY = 1_000_000
      # Small files get one size, so that their filters can be merged and added to.
      LEAST_FITTED = 1_000

      attr_reader :status

      def initialize(options)
        @options = options
        @status = 0
      end

      def count
        input = streams(@options.operands(0..))
        Output.write("#{add_lines(filter_for(input), input)}\n")
      end

      def uniq
        input = streams(@options.operands(0..), prints_lines: true)
        return print_new(filter_for(input), input) unless @options[:state]

        state = State.new(FilterFile.new(@options[:state]), input.line_end)
        state.use(@options.given_sizing, -> { new_filter }) { |filter| print_new(filter, input, state) }
      end

      def build
        path, *paths = @options.operands(1..)
        file = FilterFile.new(path, force: @options[:force]).tap(&:check_replaceable)
        input = streams(paths)
        fitted = input.regular_files? && !@options[:capacity]
        filter = fitted ? BloomFilter.new(capacity: capacity_for(input), **@options.sizing) : new_filter
        add_lines(filter, input)
        # No input at all is what a failed command before ours leaves in a pipe.
        filter.empty? ? file.replace("the input has no lines") { filter } : file.save(filter)
      end

      def add
        path, *paths = @options.operands(1..)
        FilterFile.new(path).update { |filter| add_lines(filter, streams(paths)) }
      end

      def check
        path, *paths = @options.operands(1..)
        filter = FilterFile.new(path).load
        printed = streams(paths, prints_lines: true).sum do |lines|
          @options[:invert] ? filter.reject_lines(lines, into: Output) : filter.select_lines(lines, into: Output)
        end
        @status = 1 if printed.zero?
      end

      def merge
        out, first, *others = @options.operands(2..).map { |path| FilterFile.new(path, force: @options[:force]) }
        out.tap(&:check_replaceable).replace("to keep them, name it among the inputs too") do
          others.each_with_object(first.load) { |file, union| file.merge_into(union) }
        end
      end

      def info = Report.print(FilterFile.new(@options.operands(1..1).first).load.stats, json: @options[:json])

      def size
        @options.wrong_usage unless @options.operands(0..0) && @options[:capacity]
        Report.print(Report.of_sizing(@options.sizing), json: @options[:json])
      end

      private

      def streams(paths, **options) = Streams.new(paths, zero: @options[:zero], **options)

      # +start+ is for a growing filter, which is what no --capacity gives.
      def new_filter(**start)
        @options[:capacity] ? BloomFilter.new(**@options.sizing) : Scalable.new(**start, **@options.sizing)
      end

      # A first pass over plain files spares a growing filter its layers and their memory.
      # It can still grow, as a log does between the passes.
      def filter_for(input)
        return new_filter if @options[:capacity]

        new_filter(capacity: input.plain_files? ? capacity_for(input) : FIRST_CAPACITY)
      end

      def capacity_for(input)
        distinct = DistinctLines.new
        input.each { |lines| distinct.add(lines) }
        [distinct.at_most, LEAST_FITTED].max
      end

      def add_lines(filter, input) = input.sum { |lines| filter.add_lines(lines) }

      def print_new(filter, input, into = Output) = input.each { |lines| filter.add_lines(lines, into:) }
    end
  end
end
