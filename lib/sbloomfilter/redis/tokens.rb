# frozen_string_literal: true

class BloomFilter
  class Redis
    # Marks each write, so that the server can tell a client's retry from a new call.
    #
    # The server keeps one token for each writer, and a writer has one call under way at a time.
    # Writers are reused, so a process has only as many as it makes calls at once.
    module Tokens
      CALLS_PER_WRITER = 1 << 24

      @idle = []

      def self.with_one
        pid, token = @idle.pop
        # A forked child must not go on with its parent's writer.
        token = pid == Process.pid && ((token + 1) % CALLS_PER_WRITER).nonzero? ? token + 1 : new_writer
        yield [token].pack("Q>")
      ensure
        @idle.push([Process.pid, token]) if token
      end

      def self.new_writer = "#{Random.urandom(5)}\0\0\0".unpack1("Q>")
      private_class_method :new_writer
    end
    private_constant :Tokens
  end
end
