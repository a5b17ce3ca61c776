# frozen_string_literal: true

require_relative "failure"
require_relative "help"
require_relative "values"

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
        ignore_case: ["-i", "--ignore-case", "Compare keys in any letter case"],
        trim: ["--trim", "Compare keys without the white space at their ends"],
        key: ["-k", "--key FIELDS", "Compare by these names or numbers, such as email, 1,3 or user.id"],
        csv: ["--csv", "Read CSV. With --key, a file's suffix is enough"],
        tsv: ["--tsv", "Read tab-separated values"],
        jsonl: ["--jsonl", "Read one JSON object from each line"],
        delimiter: ["-t", "--delimiter C", "The character between the fields"],
        no_header: ["--no-header", "The first row of CSV or TSV is a record too"],
        no_quotes: ["--no-quotes", "A quote is an ordinary character"],
        skip: ["--skip N", "Drop N lines at the top of each file; the next row is the header"],
        skip_bad: ["--skip-bad", "Leave out a broken record, and go on"],
        encoding: ["--encoding NAME", "The input's encoding, such as Windows-1252, or binary to keep its bytes"],
        stats: ["--stats", "Print the counts of records to standard error"],
        zero: ["-z", "--zero-terminated", "Lines end in NUL, and all other bytes are kept"],
        threads: ["--threads N", "The threads to use (default: the cores, up to 8)"],
        state: ["--state FILTER", "Remember lines across runs in this file, which is made if missing"],
        repeated: ["-d", "--repeated", "Print each line that was seen before, and no other"],
        dry_run: ["--dry-run", "Leave the state as it is"],
        window: ["--window TIME", "Print a line again after this long, such as 90s, 15m, 12h or 1d"],
        grow: ["--grow", "Let a fixed filter grow from now on"],
        invert: ["-v", "--invert-match", "Print the lines that are surely absent"],
        value: ["-e", "--value VALUE", "Look up this key in place of a file; may be repeated"],
        quiet: ["-q", "--quiet", "Print nothing, and stop at the first line that would be printed"],
        no_verify: ["--no-verify", "Skip the checksum, which reads all of the filter"],
        static: ["--static", "Make a filter that is a third smaller, and cannot be added to"],
        force: ["--force", "Overwrite a filter even though keys would be lost"],
        json: ["--json", "Print JSON"]
      }.freeze

      NO_COUNTS = "uniq has no -c, as a filter keeps no counts; count prints the number of distinct lines, " \
                  "and sort | uniq -c how often each comes"

      # +help+ is the text to show if --help was given.
      attr_reader :help

      def initialize(command, arguments)
        @command = command
        @values = {}
        @operands = parser.parse(arguments)
      end

      def [](name) = @values[name]

      # The keywords for a filter that the user gave.
      def given = @values.slice(*Help::MAKING, :window)

      def making = { error_rate: ERROR_RATE, **given }

      # The keywords for Lines.
      def reading
        format, other = @values.keys & %i[csv tsv jsonl]
        raise Failure, "give --#{format} or --#{other}, not both" if other

        { format:, header: !self[:no_header], quotes: !self[:no_quotes], terminator: ("\0" if self[:zero]),
          **@values.slice(:key, :delimiter, :threads, :skip, :skip_bad, :encoding) }
      end

      def records? = @values.keys.intersect?(%i[key csv tsv jsonl delimiter])

      # The key that -e stands for. One of several parts has the delimiter between them.
      def key_of(value)
        delimiter = self[:delimiter] || (self[:tsv] ? "\t" : ",")
        parts = value.split(Regexp.new(Regexp.escape(delimiter)), -1)
        case self[:key]&.size
        when 1 then value
        when nil then whole_value(value, parts)
        when parts.size then parts
        else raise Failure, "-e needs the key's #{self[:key].size} fields, with #{delimiter.inspect} between them"
        end
      end

      def operands(counts)
        counts.cover?(@operands.size) ? @operands : wrong_usage
      end

      def wrong_usage = raise(Failure, "usage: #{Help.usage(@command)}")

      private

      def whole_value(value, parts)
        return value unless parts.size > 1 && @values.keys.intersect?(%i[csv tsv delimiter])

        raise Failure, "-e has several fields, so it needs --key to name them"
      end

      def parser
        about = Help::COMMANDS.fetch(@command)
        OptionParser.new("Usage: #{Help.usage(@command)}\n\n#{about.job}.\n\nOptions:", 22, "  ") do |parser|
          # The built-in --version would take -v, and exit with its own words.
          parser.base.long.clear
          refuse_counts(parser) if @command == "uniq"
          about.options.each { |name| parser.on(*SWITCHES[name]) { |text| store(name, text) } }
          parser.on("-h", "--help", "Print this help") do
            @help = "#{parser}\nExamples:\n#{Help.examples(about.examples)}\n"
          end
        end
      end

      # It would be taken for --capacity. This keeps it out of the help.
      def refuse_counts(parser)
        parser.base.short["c"] = OptionParser::Switch::NoArgument.new { raise Failure, NO_COUNTS }
      end

      def store(name, text)
        value = text.is_a?(String) ? Values.parse(name, text) : true
        @values[name] = value.is_a?(Array) ? [*@values[name], *value] : value
      end
    end
  end
end
