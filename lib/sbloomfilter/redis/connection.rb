# frozen_string_literal: true

require_relative "clients"
require_relative "script"

class BloomFilter
  class Redis
    # Sends calls through a client. A call is a script, its keys and its arguments, or else nil, one
    # key and how many of its bytes to fetch.
    class Connection
      # A script with several keys has to wait while some of them have moved to another node.
      MIGRATION_WAITS = 500
      MIGRATION_POLL = 0.01

      # +prefix+ takes the place of the client's namespace.
      def initialize(client, prefix = nil)
        Clients.check(client)
        @client = client
        @prefix = prefix
      end

      # A connection that ignores the client's namespace, or nil if the client has none.
      def outside_namespace = (Connection.new(@client, "") unless namespace.empty?)

      def cluster? = Clients.check_out(@client) { |connection, _| Clients.cluster?(connection) }

      # Yields a connection that one other thread may use, in this thread's namespace.
      def aside
        client = Clients.for_another_thread(@client)
        yield Connection.new(client, namespace)
      ensure
        client.close if client && !client.equal?(@client)
      end

      # Yields each call's reply and its index. After a pipeline fails, the calls go again one by
      # one, which is safe, so that every reply up to the real error is yielded.
      def each_reply(calls)
        Clients.check_out(@client) do |connection, prefix|
          prefix = @prefix || prefix
          replies = pipeline(connection, calls, prefix) if calls.size > 1
          calls.each_with_index do |call, index|
            reply = replies ? replies[index] : send_one(connection, call, prefix)
            yield reply.is_a?(String) ? reply : refuse(reply), index
          end
        end
      end

      def fetch(key, length) = each_reply([[nil, [key], length]]) { |reply, _| return reply.b }

      # The answers of scripts that always give one, which must match +form+.
      def answers(calls, form)
        [].tap do |all|
          each_reply(calls) do |reply, _|
            answer = reply.b
            all << (answer.delete_prefix!(Script::OK) && form.match?(answer) ? answer : refuse(reply))
          end
        end
      end

      private

      def namespace = Clients.check_out(@client) { |_, prefix| @prefix || prefix }

      def pipeline(connection, calls, prefix)
        Clients.pipeline(connection, calls.map { |call| command(call, prefix) })
      rescue StandardError
        nil
      end

      def send_one(connection, call, prefix, waits = 0)
        begin
          Clients.call(connection, command(call, prefix))
        rescue StandardError => e
          raise unless e.message.start_with?("NOSCRIPT")

          Clients.call(connection, [:eval, call.first.source, *command(call, prefix).drop(2)])
        end
      rescue StandardError => e
        raise unless e.message.start_with?("TRYAGAIN") && (waits += 1) < MIGRATION_WAITS

        sleep MIGRATION_POLL
        retry
      end

      # Commands are lowercase Symbols, or redis-rb 4.8 sends them to the wrong cluster node.
      def command((script, keys, *arguments), prefix)
        keys = keys.map { |key| prefix + key } unless prefix.empty?
        script ? [:evalsha, script.sha, keys.size, *keys, *arguments] : [:getrange, *keys, 0, arguments.first - 1]
      end

      def refuse(reply)
        raise Error, "unexpected reply from Redis: #{reply.inspect[0, 60]}. " \
                     "A filter cannot be used in a transaction or a pipeline"
      end
    end
    private_constant :Connection
  end
end
