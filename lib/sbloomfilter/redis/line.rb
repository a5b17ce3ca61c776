# frozen_string_literal: true

require_relative "clients"
require_relative "script"

class BloomFilter
  class Redis
    # One bare connection, and the prefix that its keys must have.
    class Line
      # A script with several keys has to wait while some of them have moved to another node.
      MIGRATION_WAITS = 500
      MIGRATION_POLL = 0.01

      attr_reader :prefix

      def self.refuse(reply)
        raise Error, "unexpected reply from Redis: #{reply.inspect[0, 60]}. " \
                     "A filter cannot be used in a transaction or a pipeline"
      end

      def initialize(connection, prefix)
        @connection = connection
        @prefix = prefix
        @send = Clients.sender(connection)
      end

      # Yields each command's reply and its index. After a pipeline fails, the commands go again one
      # by one, which is safe, so that every reply up to the real error is yielded.
      def each_reply(commands)
        replies = pipeline(commands) if commands.size > 1
        commands.each_index do |index|
          reply = replies ? replies[index] : send_patiently(commands[index])
          yield reply.is_a?(String) ? reply : Line.refuse(reply), index
        end
      end

      private

      def pipeline(commands)
        Clients.pipeline(@connection, commands)
      rescue StandardError
        nil
      end

      def send_patiently(command, waits = 0)
        @send.call(command)
      rescue StandardError => e
        if e.message.start_with?("NOSCRIPT") && command.first == :evalsha
          command = [:eval, Script::BY_SHA.fetch(command[1]).source, *command.drop(2)]
        else
          raise unless e.message.start_with?("TRYAGAIN") && (waits += 1) < MIGRATION_WAITS

          sleep MIGRATION_POLL
        end
        retry
      end
    end
    private_constant :Line
  end
end
