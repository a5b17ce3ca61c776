# frozen_string_literal: true

require_relative "failure"
require_relative "pipes"
require_relative "progress"
require_relative "source"

class BloomFilter
  module CLI
    # A command's input files.
    class Streams
      include Enumerable

      SIGNALS = %w[INT TERM HUP].freeze

      # +stats+ has the sums of Lines#stats.
      attr_reader :paths, :stats

      # +reading+ is for Lines. +prints_lines+ keeps progress away from a terminal that shows the lines.
      # +kept+ is for Source.
      def initialize(paths, reading, prints_lines: false, kept: true)
        @paths = paths.empty? ? ["-"] : paths
        @reading = reading
        @shows_progress = $stderr.tty? && !(prints_lines && $stdout.tty?)
        @prints_lines = prints_lines
        @kept = kept
        @stats = {}
      end

      # Whether the input can be read twice. /dev/stdin may be a file, but shares its position.
      def regular_files? = @paths.all? { |path| path != "-" && File.file?(path) && !File.identical?(path, $stdin) }

      # Whether reading it twice is cheap, too.
      def plain_files? = regular_files? && @paths.none? { |path| Failure.about(path) { Lines.compressed?(path) } }

      # Whether a run that fails can be made again on the same input.
      def replayable? = @paths.all? { |path| File.file?(path == "-" ? $stdin : path) }

      # Raises for the first file that cannot be read. Opening a pipe would disturb its writer.
      def check_readable
        (@paths - ["-"]).each do |path|
          Failure.about(path) { File.open(path) { _1.read(1) } if File.stat(path).then { _1.file? || _1.directory? } }
        end
      end

      # Yields each input as Lines, and its name. A +quiet+ pass gives no warnings, and counts for nothing.
      def each(quiet: false)
        @lines = nil
        @paths.each do |path|
          name = path == "-" ? "standard input" : path
          Failure.about(name) do
            @lines = Source.new(source_of(path), name: (name unless quiet), kept: @kept, after: @lines, **@reading)
            counting(quiet) { with_progress(name) { yield @lines, name } } unless @signal
          end
        end
      end

      # Within the block, the first signal only stops the reading, so that what has been printed is
      # whole and is stored. It is raised afterwards. A second one does not wait.
      def stopping_on_signals
        handlers = SIGNALS.to_h { |name| [name, trap(name) { stop(name) }] }
        handlers.each { |name, handler| trap(name, handler) if handler == "IGNORE" }
        yield
        raise SignalException, @signal if @signal
      ensure
        handlers&.each { |name, handler| trap(name, handler) }
      end

      private

      def counting(quiet)
        yield
      ensure
        @stats.merge!(@lines.stats) { |_, sum, more| sum + more } unless quiet
      end

      def stop(signal)
        raise SignalException, signal if @signal

        @signal = signal
        @lines&.stop
      end

      def source_of(path)
        source = path == "-" ? Pipes.widen($stdin.binmode) : path
        return source unless @prints_lines && $stdout.stat.file? && File.identical?(source, $stdout)

        # The shell has emptied such a file already, or the command would read its own lines for ever.
        raise IOError, "the input is also the output"
      end

      def with_progress(name, &)
        typed = name == "standard input" && $stdin.tty?
        @shows_progress && !typed ? Progress.show(name, @lines, &) : yield
      end
    end
  end
end
