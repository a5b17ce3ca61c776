# frozen_string_literal: true

require_relative "filter_file"
require_relative "report"
require_relative "sizing"
require_relative "state"
require_relative "static_file"
require_relative "streams"

class BloomFilter
  module CLI
    # One method for each command. No line passes through a Ruby object.
    class Commands
      attr_reader :status

      def initialize(options)
        @options = options
        @status = 0
      end

      def count
        input = streams(@options.operands(0..), kept: false)
        Output.write("#{add_lines(Sizing.new(@options, input).filter, input)}\n")
      end

      def uniq
        state = @options[:state]&.then { |path| FilterFile.new(path) }
        input = streams(@options.operands(0..), prints_lines: true, kept: !state.nil?)
        return uniq_with_state(state, input) if state && !@options[:dry_run]

        filter = state&.exist? ? adopt(state, state.load) : Sizing.new(@options, input).filter
        Output.stream { |into| add_lines(filter, input, into:, claim: true) }
      end

      def build
        path, *paths = @options.operands(1..)
        file = FilterFile.new(path, force: @options[:force]).tap(&:check_replaceable)
        input = streams(paths)
        return StaticFile.build(file, input, @options) if @options[:static]

        filter = Sizing.new(@options, input, exact: true).filter
        add_lines(filter, input)
        # No input at all is what a failed command before ours leaves in a pipe.
        filter.empty? ? file.replace("the input has no lines") { filter } : file.save(filter)
      end

      def add
        path, *paths = @options.operands(1..)
        input = streams(paths)
        input.stopping_on_signals { share(FilterFile.new(path)) { |filter| add_lines(filter, input) } }
      end

      def check
        path, *paths = @options.operands(@options[:value] ? 1..1 : 1..)
        picked = FilterFile.new(path).read(verify: !@options[:no_verify]) do |filter|
          @options[:value] ? check_values(filter) : check_lines(filter, paths)
        end
        @status = 1 if picked.zero?
      end

      def merge
        out, first, *others = @options.operands(2..).map { |path| FilterFile.new(path, force: @options[:force]) }
        out.tap(&:check_replaceable).replace("to keep them, name it among the inputs too") do
          others.each_with_object(first.load.tap do
                                    first.refuse_static(_1) if others.any?
                                  end) { |file, union| file.merge_into(union) }
        end
      end

      def info = Report.print(FilterFile.new(@options.operands(1..1).first).read(&:stats), json: @options[:json])

      def size
        @options.wrong_usage unless @options.operands(0..0) && @options[:capacity]
        Report.print(Report.of_sizing(@options.making), json: @options[:json])
      end

      def print_stats
        counts = @input&.stats.to_h
        return unless @options[:stats] && counts.any?

        counts = counts.merge(printed: 0) unless @prints_lines
        $stderr.write("sbloomfilter: #{counts.map { |name, count| "#{count} #{name}" }.join(", ")}\n")
      rescue SystemCallError
        # The work may be stored by now, so the status must not say that it failed.
        nil
      end

      private

      def streams(paths, **options)
        @prints_lines = options[:prints_lines]
        @input = Streams.new(paths, @options.reading, **options)
      end

      def add_lines(filter, input, **options)
        input.sum { |lines, _| filter.add_lines(lines, repeated: @options[:repeated] == true, **options) }
      end

      def uniq_with_state(state, input)
        input.check_readable
        Sizing.new(@options, input).stored { |kind, keywords| state.create(kind, **keywords) } unless state.exist?
        run = State.new(input, repeated: @options[:repeated] == true)
        run.explaining { share(state) { |filter| Output.stream { |into| run.uniq(filter, into) } } }
      end

      def share(file) = file.share { |filter| yield adopt(file, filter) }

      def adopt(file, filter)
        file.refuse_static(filter)
        check_options(file, filter)
        filter.on_full = :grow if @options[:grow] && !filter.is_a?(Scalable)
        filter
      end

      # A stored filter has to agree with the options that were given.
      def check_options(file, filter)
        wanted = @options.given
        wanted.delete(:capacity) if @options[:grow] || filter.on_full == :grow
        stats = wanted.empty? ? {} : filter.stats
        name, value = wanted.find { |key, given| stats[key] != given }
        file.refuse_option(name, stats[name], value) if name
      end

      def check_values(filter)
        picked = @options[:value].select { |value| filter.include?(@options.key_of(value)) == !@options[:invert] }
        Output.write(picked.map { |value| value + (@options[:zero] ? "\0" : "\n") }.join) unless @options[:quiet]
        picked.size
      end

      def check_lines(filter, paths)
        pick = filter.method(@options[:invert] ? :reject_lines : :select_lines)
        return streams(paths).any? { |lines, _| pick.call(lines) { break 1 }.positive? } ? 1 : 0 if @options[:quiet]

        input = streams(paths, prints_lines: true)
        Output.stream { |into| input.sum { |lines, name| print_checked(filter, lines, name, into) } }
      end

      # The command ends at a failed write, so it need not be able to go on after one.
      def print_checked(filter, lines, name, into)
        picked = filter.__send__(:look_up_lines, !@options[:invert], lines, into, {}, claim: true)
        if lines.repeated.zero? && lines.keyed.positive? && Reading.format_of(name) && !@options.records?
          Output.warn(name, "no whole line was found; if the filter was built with --key, pass that here too")
        end
        picked
      end
    end
  end
end
