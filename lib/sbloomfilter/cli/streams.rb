# frozen_string_literal: true

require_relative "failure"
require_relative "progress"

class BloomFilter
  module CLI
    # A command's input files.
    class Streams
      include Enumerable

      # +prints_lines+ keeps progress away from a terminal that shows the lines.
      def initialize(paths, zero:, prints_lines: false)
        @paths = paths.empty? ? ["-"] : paths
        @terminator = ("\0" if zero)
        @shows_progress = $stderr.tty? && !(prints_lines && $stdout.tty?)
        @prints_lines = prints_lines
      end

      # The byte that ends each line that is printed.
      def line_end = @terminator || "\n"

      # Whether the input can be read twice. /dev/stdin may be a file, but shares its position.
      def regular_files? = @paths.all? { |path| path != "-" && File.file?(path) && !File.identical?(path, $stdin) }

      # Whether reading it twice is cheap, too.
      def plain_files? = regular_files? && @paths.none? { |path| Failure.about(path) { Lines.compressed?(path) } }

      # Yields each input as Lines.
      def each
        @paths.each do |path|
          name = path == "-" ? "standard input" : path
          Failure.about(name) do
            source = path == "-" ? $stdin.binmode : path
            refuse_own_output(source) if @prints_lines
            lines = Lines.new(source, terminator: @terminator)
            with_progress(name, lines) { yield lines }
          end
        end
      end

      private

      # The shell has emptied such a file already, or the command would read its own lines for ever.
      def refuse_own_output(source)
        raise IOError, "the input is also the output" if $stdout.stat.file? && File.identical?(source, $stdout)
      end

      def with_progress(name, lines, &)
        typed = name == "standard input" && $stdin.tty?
        @shows_progress && !typed ? Progress.show(name, lines, &) : yield
      end
    end
  end
end
