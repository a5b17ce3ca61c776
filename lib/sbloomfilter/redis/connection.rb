# frozen_string_literal: true

require "digest/sha1"

class BloomFilter
  class Redis
    # Runs our Lua scripts through any of the Redis clients.
    class Connection
      Script = Struct.new(:source, :sha)

      SCRIPTS = %i[read write replace delete].to_h do |name|
        source = File.read(File.join(__dir__, "#{name}.lua"), encoding: "UTF-8")
        [name, Script.new(source, Digest::SHA1.hexdigest(source)).freeze]
      end.freeze

      def initialize(client)
        @client = client
        # ActiveSupport gives every object a +with+, so that alone proves nothing.
        return if client.respond_to?(:with) && (client.respond_to?(:call) || client.method(:with).owner != Object)

        raise TypeError, "expected a Redis client or a pool of them, not #{client.class}"
      end

      def call(*command) = @client.with { |client| client.call(*command) }

      # For scripts that are safe to run twice, so that the client may retry them.
      def run(name, key, *arguments)
        evaluate(name) { |command, script| call(command, script, "1", key, *arguments) }
      end

      # Asks the client not to retry. Cluster clients do all the same, which write.lua detects.
      def run_once(name, key, *arguments)
        evaluate(name) do |command, script|
          @client.with { |client| call_once(client, [command, script, "1", key, *arguments]) }
        end
      end

      private

      # Commands are lowercase Symbols, or redis-rb 4.8 sends them to the wrong cluster node.
      def evaluate(name)
        script = SCRIPTS.fetch(name)
        yield :evalsha, script.sha
      rescue StandardError => e
        raise unless e.message.start_with?("NOSCRIPT")

        yield :eval, script.source
      end

      def call_once(client, command)
        return client.without_reconnect { client.call(*command) } if client.respond_to?(:without_reconnect)

        client.call_once(*command)
      rescue StandardError => e
        # After a fork, redis-rb 4 drops the parent's socket before it sends anything.
        retry if e.class.name&.end_with?("::InheritedError")
        raise
      end
    end
    private_constant :Connection
  end
end
