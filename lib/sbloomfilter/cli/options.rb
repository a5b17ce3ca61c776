# frozen_string_literal: true

require_relative "failure"
require_relative "help"

class BloomFilter
  module CLI
    # One command's options and operands.
    class Options
      # At this rate a billion distinct lines lose one, at the most.
      ERROR_RATE = 1e-9

      SWITCHES = {
        capacity: ["--capacity N", "The most distinct lines, such as 50000, 10M or 1e9"],
        error_rate: ["--error-rate P", "The chance of taking a new line for a seen one (default: 1e-9)"],
        seed: ["--seed N", "The hash's seed (default: 0)"],
        state: ["--state FILTER", "Remember lines across runs in this file, which is made if missing"],
        invert: ["-v", "--invert-match", "Print the lines that are surely absent"],
        zero: ["-z", "--zero-terminated", "Lines end in NUL, and all other bytes are kept"],
        force: ["--force", "Overwrite a filter even though keys would be lost"],
        json: ["--json", "Print JSON"]
      }.freeze

      SCALES = { "" => 1, "k" => 10**3, "m" => 10**6, "g" => 10**9, "b" => 10**9, "t" => 10**12 }.freeze

      # +help+ is the text to show if --help was given.
      attr_reader :help

      def initialize(command, arguments)
        @command = command
        @values = {}
        @operands = parser.parse(arguments)
      end

      def [](name) = @values[name]

      # The keywords for a filter that the user gave.
      def given_sizing = @values.slice(*Help::SIZING)

      def sizing = { error_rate: ERROR_RATE, **given_sizing }

      def operands(counts)
        counts.cover?(@operands.size) ? @operands : wrong_usage
      end

      def wrong_usage = raise(Failure, "usage: #{Help.usage(@command)}")

      private

      def parser
        about = Help::COMMANDS.fetch(@command)
        OptionParser.new("Usage: #{Help.usage(@command)}\n\n#{about.job}.\n\nOptions:", 22, "  ") do |parser|
          # The built-in --version would take -v, and exit with its own words.
          parser.base.long.clear
          about.options.each { |name| parser.on(*SWITCHES[name]) { |text| @values[name] = value(name, text) } }
          parser.on("-h", "--help", "Print this help") do
            @help = "#{parser}\nExamples:\n#{Help.examples(about.examples)}\n"
          end
        end
      end

      def value(name, text)
        case name
        when :capacity then capacity(text) or invalid("--capacity", text, "a whole number such as 50000, 10M or 1e9")
        when :error_rate then Float(text, exception: false) or invalid("--error-rate", text, "a number such as 0.01")
        when :seed then Integer(text, 10, exception: false) or invalid("--seed", text, "a whole number")
        else text
        end
      end

      def capacity(text)
        match = /\A(\d+(?:_\d+)*(?:\.\d+)?(?:e\+?\d\d?)?)([kmgbt]?)\z/.match(text.downcase) or return
        number = Rational(match[1]) * SCALES[match[2]]
        number.to_i if number.denominator == 1
      end

      def invalid(option, text, expected) = raise(Failure, "#{option} must be #{expected}, not #{text}")
    end
  end
end
