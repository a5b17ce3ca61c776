# frozen_string_literal: true

require_relative "failure"
require_relative "pipes"

class BloomFilter
  module CLI
    # Standard output, with its errors told apart from those of the input.
    module Output
      # For many lines. Each piece is freed at once, where the GC would let them pile up.
      module Streamed
        def self.write(text)
          Output.write(text)
          text.clear
        end
      end

      # For lines that will be remembered. What is still in a pipe may never be read.
      module Received
        def self.write(text)
          Streamed.write(text)
          Pipes.drain($stdout) if $stdout.stat.pipe?
        end
      end

      class << self
        def write(text) = Failure.about("standard output") { $stdout.write(text) }

        # Yields what to write many lines to.
        def stream
          Pipes.widen($stdout)
          yield Streamed
        end

        # Lines should not be remembered on the disk before they are on it themselves.
        def sync = Failure.about("standard output") { $stdout.fsync if $stdout.stat.file? }
      end
    end
  end
end
