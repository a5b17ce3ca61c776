# frozen_string_literal: true

require_relative "checkout"

class BloomFilter
  class Redis
    # A user's client, which may be a pool or have a namespace.
    class Connection
      # +prefix+ takes the place of the client's namespace.
      def initialize(client, prefix = nil)
        Clients.check(client)
        @client = client
        @prefix = prefix
        @access = Checkout::Access.new(false)
        # A bare client needs no checking out, which would cost a single call a few percent.
        @only_checkout = Clients.check_out(client) do |bare, _|
          Checkout.new(bare, prefix || "", @access) if bare.equal?(client)
        end
      end

      def with_checkout
        return yield @only_checkout if @only_checkout

        Clients.check_out(@client) { |connection, prefix| yield Checkout.new(connection, @prefix || prefix, @access) }
      end

      # A connection that ignores the client's namespace, or nil if the client has none.
      def outside_namespace = (Connection.new(@client, "") unless with_checkout(&:prefix).empty?)

      def cluster? = Clients.check_out(@client) { |connection, _| Clients.cluster?(connection) }

      # A callable that opens a separate connection in this thread's namespace, if the client can.
      def connector
        Clients.check_out(@client) do |connection, prefix|
          connect = Clients.connector(connection)
          -> { Connection.new(connect.call, @prefix || prefix) } if connect
        end
      end

      def close = @client.close

      def fetch(key, length, start = 0)
        with_checkout do |checkout|
          command = [:getrange, checkout.prefix + key, start, start + length - 1]
          checkout.enum_for(:each_reply, [command]).first.first.b
        end
      end

      # Each call is a key or several, and then the arguments. Returns the answers, which must match
      # +form+, with nil for a stale shard.
      def answers(script, calls, form)
        with_checkout do |checkout|
          commands = calls.map do |keys, *arguments|
            keys = Array(keys).map { checkout.prefix + _1 }
            [:evalsha, script.sha, keys.size.to_s, *keys, *arguments]
          end
          checkout.enum_for(:each_reply, commands).map { |reply, _| answer_in(reply, form) }
        end
      end

      private

      def answer_in(reply, form)
        return if reply == Script::STALE

        answer = reply.b
        answer.delete_prefix!(Script::OK) && form.match?(answer) ? answer : Checkout.refuse(reply)
      end
    end
    private_constant :Connection
  end
end
