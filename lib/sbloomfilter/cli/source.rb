# frozen_string_literal: true

require_relative "output"

class BloomFilter
  module CLI
    # The Lines of one input of the command.
    class Source < Lines
      # With no +name+, it gives no warnings. +kept+ says that its keys meet a filter file.
      def initialize(source, name: nil, kept: false, **reading)
        super(source, **reading)
        @name = name
        @kept = kept
      end

      private

      def report(message, only_if_kept)
        Output.warn(@name, message) if @name && (@kept || !only_if_kept)
      end
    end
  end
end
