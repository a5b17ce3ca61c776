# frozen_string_literal: true

require_relative "../sbloomfilter"
require_relative "cli/failure"
require_relative "cli/commands"
require_relative "cli/options"

class BloomFilter
  # The sbloomfilter command.
  module CLI
    class << self
      # Returns the exit status.
      def run(arguments)
        $stdout.binmode.sync = true
        # A write past ulimit -f then fails, and is cleared up as any other.
        trap("XFSZ", "IGNORE")
        # File names need not be valid text in the locale's encoding.
        dispatch(*arguments.map(&:b))
      rescue Errno::EPIPE
        # Ruby dies of these signals in silence, as other filters in a pipeline do.
        raise SignalException, "PIPE"
      rescue Interrupt
        raise SignalException, "INT"
      rescue Failure, *Failure::CAUSES => e
        $stderr.write("sbloomfilter: #{Failure.describe(e)}\n")
        2
      end

      private

      def dispatch(command = nil, *arguments)
        case command
        when nil then raise Failure, "no command given; see sbloomfilter --help"
        when "--version" then show("sbloomfilter #{VERSION}\n")
        when "--help", "-h", "help" then arguments.empty? ? show(Help.overview) : perform(arguments.first, %w[--help])
        else perform(command, arguments)
        end
      end

      def perform(command, arguments)
        raise Failure, "unknown command #{command}; see sbloomfilter --help" unless Help::COMMANDS.key?(command)

        options = Options.new(command, arguments)
        return show(options.help) if options.help

        commands = Commands.new(options)
        commands.public_send(command)
        commands.status
      ensure
        commands&.print_stats
      end

      def show(text)
        Output.write(text)
        0
      end
    end
  end
end
