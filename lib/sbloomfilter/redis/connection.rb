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

      def fetch(key, length)
        with_checkout do |checkout|
          checkout.enum_for(:each_reply, [[:getrange, checkout.prefix + key, 0, length - 1]]).first.first.b
        end
      end

      # Runs a script on each key with its arguments. Returns the answers, which must match +form+.
      def answers(script, calls, form)
        with_checkout do |checkout|
          commands = calls.map { |key, *arguments| [:evalsha, script.sha, "1", checkout.prefix + key, *arguments] }
          checkout.enum_for(:each_reply, commands).map do |reply, _|
            answer = reply.b
            answer.delete_prefix!(Script::OK) && form.match?(answer) ? answer : Checkout.refuse(reply)
          end
        end
      end
    end
    private_constant :Connection
  end
end
