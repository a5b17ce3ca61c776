# frozen_string_literal: true

class BloomFilter
  module CLI
    # The filter file behind uniq --state.
    #
    # A run works on its own copy of the filter, and notes each line in a journal once the line
    # is written out. At the end it adds the journal to the file as that is by then. So the file
    # gets no line that was not written, and runs at the same time keep each other's lines.
    class State
      def initialize(file, line_end)
        @file = file
        @line_end = line_end
        @noted_bytes = 0
      end

      # Yields the filter. +fresh+ makes one if the file is missing.
      def use(sizing, fresh)
        filter = load(sizing, fresh)
        open_journal
        begin
          yield filter
        rescue Errno::EPIPE, Streams::OutputFailure
          # There is no telling which lines got through, and a repeat is better than a loss.
          @noted_bytes = 0
          raise
        ensure
          filter.close
          commit if @noted_bytes.positive?
        end
      end

      def note(text)
        @file.about { @journal.write(text) }
        @noted_bytes += text.bytesize
      end

      private

      def load(sizing, fresh)
        @file.create(&fresh)
        @file.about do
          # This fails now, not after all the output, if the file is open for writing.
          filter = Locks.exclusively(@file.path) { @file.load }
          filter.tap { Native.plan(filter).check_agrees(sizing) }
        end
      end

      # It has no name, so nothing is left behind, whatever ends the run.
      def open_journal
        require "tempfile"
        @file.about do
          @journal = Tempfile.create(".sbloomfilter", File.dirname(File.realpath(@file.path)), binmode: true)
          File.unlink(@journal.path)
          @journal.sync = true
        end
      end

      def commit
        @file.update do
          # Lines must not be remembered on disk before they are on it themselves.
          $stdout.fsync if $stdout.stat.file?
          # A write that was cut short may have left half a line.
          @journal.truncate(@noted_bytes)
          @journal.rewind
          @file.load.tap { |filter| LineSource.open(@journal, @line_end) { |lines| Native.add_lines(filter, lines) } }
        end
      end
    end
  end
end
