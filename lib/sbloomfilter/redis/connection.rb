# frozen_string_literal: true

require_relative "clients"
require_relative "script"

class BloomFilter
  class Redis
    # Runs our scripts through a client, and believes only the replies that they can give.
    class Connection
      def initialize(client, in_namespace: true)
        Clients.check(client)
        @client = client
        @in_namespace = in_namespace
      end

      # A connection that ignores the client's namespace, or nil if the client has none.
      def outside_namespace
        Connection.new(@client, in_namespace: false) unless Clients.check_out(@client) { |_, prefix| prefix.empty? }
      end

      # Returns the script's answer, which the block must approve, or else :gone or :damaged.
      def run(script, key, *arguments)
        case (reply = evaluate(script, key, arguments))
        when Script::GONE then return :gone
        when Script::DAMAGED then return :damaged
        when String
          answer = reply.b
          return answer if answer.delete_prefix!(Script::OK) && yield(answer)
        end
        raise Error, "unexpected reply from Redis: #{reply.inspect[0, 60]}. " \
                     "A filter cannot be used in a transaction or a pipeline"
      end

      private

      # Commands are lowercase Symbols, or redis-rb 4.8 sends them to the wrong cluster node.
      def evaluate(script, key, arguments)
        Clients.check_out(@client) do |connection, prefix|
          rest = ["1", @in_namespace ? prefix + key : key, *arguments]
          Clients.call(connection, [:evalsha, script.sha, *rest])
        rescue StandardError => e
          raise unless e.message.start_with?("NOSCRIPT")

          Clients.call(connection, [:eval, script.source, *rest])
        end
      end
    end
    private_constant :Connection
  end
end
