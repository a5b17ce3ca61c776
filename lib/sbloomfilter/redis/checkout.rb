# frozen_string_literal: true

require_relative "clients"
require_relative "script"

class BloomFilter
  class Redis
    # One bare connection, and the prefix that its keys must have.
    class Checkout
      # A script with several keys has to wait while some of them have moved to another node.
      MIGRATION_WAITS = 500
      MIGRATION_POLL = 0.01
      WITH_SOURCE = { evalsha: :eval, evalsha_ro: :eval_ro }.freeze

      # Whether the user has turned out to have only read access, which EVALSHA is not enough for.
      Access = Struct.new(:read_only)

      attr_reader :prefix

      def self.refuse(reply)
        raise Error, "unexpected reply from Redis: #{reply.inspect[0, 60]}. " \
                     "A filter cannot be used in a transaction or a pipeline"
      end

      def initialize(connection, prefix, access)
        @connection = connection
        @prefix = prefix
        @access = access
        @send = Clients.sender(connection)
      end

      # Yields each command's reply and its index. After a pipeline fails, the commands go again one
      # by one, which is safe, so that every reply up to the real error is yielded.
      def each_reply(commands)
        commands = for_reader(commands) if @access.read_only
        replies = Clients.attempt { Clients.pipeline(@connection, commands) } if commands.size > 1
        commands.each_index do |index|
          reply = replies ? replies[index] : send_patiently(commands[index])
          yield reply.is_a?(String) ? reply : Checkout.refuse(reply), index
        end
      end

      private

      def for_reader(commands)
        commands.map { Script::READ_ONLY_SHAS.include?(_1[1]) ? [:evalsha_ro, *_1.drop(1)] : _1 }
      end

      def send_patiently(command, waits = 0)
        @send.call(command)
      rescue StandardError => e
        case e.message
        when /\ANOPERM/ then return send_as_reader(command, e)
        when /\ANOSCRIPT/ then command = with_source(command) || raise
        when /\ATRYAGAIN/ then (waits += 1) < MIGRATION_WAITS ? sleep(MIGRATION_POLL) : raise
        else raise
        end
        retry
      end

      def with_source((name, sha, *rest))
        [WITH_SOURCE[name], Script::BY_SHA.fetch(sha).source, *rest] if WITH_SOURCE.key?(name)
      end

      # Redis 6 has no EVALSHA_RO.
      def send_as_reader(command, refusal)
        read_only, = for_reader([command])
        raise refusal if read_only == command

        send_patiently(read_only).tap { @access.read_only = true }
      rescue StandardError => e
        raise e.message.match?(/unknown command/i) ? refusal : e
      end
    end
    private_constant :Checkout
  end
end
