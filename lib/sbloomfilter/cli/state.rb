# frozen_string_literal: true

require_relative "output"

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
        rescue Errno::EPIPE, Output::Lost
          # There is no telling which lines got through, and a repeat is better than a loss.
          @noted_bytes = 0
          raise
        ensure
          filter.close
          commit if @noted_bytes.positive?
        end
      end

      # Prints lines, and then notes them.
      def write(text)
        Output.write(text)
        @file.about { @journal.write(text) }
        @noted_bytes += text.bytesize
      end

      private

      def load(sizing, fresh)
        @file.create(&fresh)
        # An update fails now, not after all the output, if the file is open for writing.
        filter = @file.update { |stored| break stored }
        name, value = sizing.find { |key, wanted| filter.public_send(key) != wanted }
        if name
          raise Failure,
                "#{@file.path}: the stored filter has #{name} #{filter.public_send(name).inspect}, not #{value}"
        end

        filter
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
        @file.update do |filter|
          # Lines must not be remembered on disk before they are on it themselves.
          $stdout.fsync if $stdout.stat.file?
          # A write that was cut short may have left half a line.
          @journal.truncate(@noted_bytes)
          @journal.rewind
          filter.add_lines(Lines.new(@journal, terminator: @line_end))
        end
      end
    end
  end
end
