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

      class << self
        def write(text) = Failure.about("standard output") { $stdout.write(text) }

        def warn(name, message)
          $stderr.write("sbloomfilter: #{Failure.one_line("#{name.b}: warning: #{message.b}")}\n")
        end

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
