# frozen_string_literal: true

require_relative "failure"
require_relative "pipes"
require_relative "progress"

class BloomFilter
  module CLI
    # A command's input files.
    class Streams
      include Enumerable

      attr_reader :paths

      # +reading+ is for Lines. +prints_lines+ keeps progress away from a terminal that shows the lines.
      def initialize(paths, reading, prints_lines: false)
        @paths = paths.empty? ? ["-"] : paths
        @reading = reading
        @shows_progress = $stderr.tty? && !(prints_lines && $stdout.tty?)
        @prints_lines = prints_lines
      end

      # Whether the input can be read twice. /dev/stdin may be a file, but shares its position.
      def regular_files? = @paths.all? { |path| path != "-" && File.file?(path) && !File.identical?(path, $stdin) }

      # Whether reading it twice is cheap, too.
      def plain_files? = regular_files? && @paths.none? { |path| Failure.about(path) { Lines.compressed?(path) } }

      # Yields each input as Lines.
      def each(warns: true)
        @lines = nil
        @paths.each do |path|
          name = path == "-" ? "standard input" : path
          Failure.about(name) do
            @lines = Lines.new(source_of(path), after: @lines, **@reading)
            with_progress(name) { yield @lines } unless @signal
          end
          warn_of_no_keys(name) if warns
        end
      end

      # Within the block, the first signal only stops the reading, so that what has been printed is
      # whole and is stored. It is raised afterwards. A second one does not wait.
      def stopping_on_signals
        handlers = %w[INT TERM HUP].to_h { |name| [name, trap(name) { stop(name) }] }
        handlers.each { |name, handler| trap(name, handler) if handler == "IGNORE" }
        yield
        raise SignalException, @signal if @signal
      ensure
        handlers&.each { |name, handler| trap(name, handler) }
      end

      private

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

      # JSON has no header that could show a name to be wrong.
      def warn_of_no_keys(name)
        return unless @lines.keyed.zero? && @lines.keyless.positive?

        $stderr.write("sbloomfilter: #{name}: warning: no record has the key #{Array(@reading[:key]).join(",")}\n")
      end

      def with_progress(name, &)
        typed = name == "standard input" && $stdin.tty?
        @shows_progress && !typed ? Progress.show(name, @lines, &) : yield
      end
    end
  end
end
