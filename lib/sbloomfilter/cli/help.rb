# frozen_string_literal: true

class BloomFilter
  module CLI
    # What each command takes, and the text of --help.
    module Help
      Command = Struct.new(:operands, :options, :job, :examples)

      MAKING = %i[capacity error_rate seed ignore_case trim].freeze
      READING = %i[key csv tsv jsonl delimiter no_header no_quotes skip skip_bad encoding zero threads stats].freeze

      COMMANDS = {
        "count" => Command.new("[FILE...]", MAKING + READING, "Print the number of distinct lines",
                               ["count access.log", "count --key user.id events.jsonl.zst"]),
        "uniq" => Command.new("[FILE...]", [*MAKING, *READING, :state, :repeated, :dry_run, :window, :grow],
                              "Print each line the first time it is seen",
                              ["uniq --key email -i users.csv", "uniq --state seen.bloom --window 7d today.txt"]),
        "build" => Command.new("FILTER [FILE...]", [*MAKING, *READING, :static, :force], "Make a filter file of lines",
                               ["build names.bloom names.txt", "build --static ids.bloom ids.gz"]),
        "add" => Command.new("FILTER [FILE...]", [*READING, :grow], "Add lines to a filter file",
                             ["add names.bloom more.txt"]),
        "check" => Command.new("FILTER [FILE...]", [:invert, :value, :quiet, :no_verify, *READING],
                               "Print the lines that may be present; exit 1 if there is none",
                               ["check names.bloom wanted.txt", "check -q --no-verify -e ada names.bloom"]),
        "merge" => Command.new("OUT FILTER...", %i[force],
                               "Write the union of filters that were built with the same options",
                               ["merge all.bloom monday.bloom tuesday.bloom"]),
        "info" => Command.new("FILTER", %i[json], "Print a filter's kind, parameters, fill, count and current rate",
                              ["info --json names.bloom"]),
        "size" => Command.new("--capacity N", %i[capacity error_rate json], "Print what a filter would cost",
                              ["size --capacity 1e9 --error-rate 0.001"])
      }.freeze

      module_function

      def overview
        <<~TEXT
          Usage: sbloomfilter COMMAND [OPTIONS] [FILE...]

          Counts, deduplicates and looks up lines with a Bloom filter, in a few bytes a line.

          Commands:
          #{COMMANDS.map { |name, command| "  #{name.ljust(6)} #{command.job}" }.join("\n")}

          A FILE of -, or none, is standard input. gzip, zstd, bzip2 and xz are decompressed.
          sbloomfilter COMMAND --help lists a command's options, and --version prints the version.

          Examples:
          #{examples(COMMANDS.values.map { |command| command.examples.first })}
        TEXT
      end

      def usage(name) = "sbloomfilter #{name} [OPTIONS] #{COMMANDS[name].operands}"

      def examples(lines) = lines.map { |line| "  sbloomfilter #{line}" }.join("\n")
    end
  end
end
