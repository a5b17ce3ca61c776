# frozen_string_literal: true

class BloomFilter
  module CLI
    # A line on the terminal that says how far a long read has come.
    module Progress
      DELAY = 1.0
      INTERVAL = 0.25
      ERASE = "\r\e[K"

      module_function

      def show(name, lines)
        shown = false
        ticker = Thread.new do
          sleep DELAY
          loop do
            shown = true
            $stderr.write("#{ERASE}#{text(name, lines)}")
            sleep INTERVAL
          end
        end
        yield
      ensure
        ticker&.kill&.join
        $stderr.write(ERASE) if shown
      end

      # Shows only the end of a long name, so that the line does not wrap.
      def text(name, lines)
        share = lines.progress
        amount = share ? "#{(share * 100).floor}%" : "#{lines.bytes_read / 1_000_000} MB"
        "#{File.basename(name).dump[1..-2][/.{1,50}\z/]}: #{amount}"
      end
    end
  end
end
