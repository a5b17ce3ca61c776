# frozen_string_literal: true

require_relative "failure"

class BloomFilter
  module CLI
    # Standard output, with its errors told apart from those of the input.
    module Output
      # Lines that were written may have reached no one.
      class Lost < Failure; end

      def self.write(text)
        $stdout.write(text)
      rescue Errno::EPIPE
        raise
      rescue SystemCallError, IOError => e
        raise Lost, "standard output: #{Failure.describe(e)}"
      end
    end
  end
end
