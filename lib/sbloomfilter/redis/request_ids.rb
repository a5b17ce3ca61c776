# frozen_string_literal: true

class BloomFilter
  class Redis
    # Marks each write, so that the server can tell a client's retry from a new call.
    #
    # A request id is a random writer and the number of its call. A shard keeps one idempotency record for each
    # recent writer, and a writer has one call under way at a time. Writers are reused, so a
    # process has only as many as it makes calls at once.
    module RequestIds
      FIELDS = "a8 N"
      LAST_CALL = (1 << 32) - 1
      # An idempotency record surely lasts this long.
      IDEMPOTENCY_SECONDS = 60
      # Linux's monotonic clock stands still while the machine sleeps, and the server's does not.
      CLOCK = defined?(Process::CLOCK_BOOTTIME) ? Process::CLOCK_BOOTTIME : Process::CLOCK_MONOTONIC

      @idle = []

      def self.now = Process.clock_gettime(CLOCK)

      # Yields a request id. Returns the block's value, and whether the block took so long that a
      # retry in it may have come after the first run's idempotency record was gone.
      def self.with_one
        pid, writer, call = next_call
        start = now
        [yield([writer, call].pack(FIELDS)), now - start > IDEMPOTENCY_SECONDS]
      ensure
        @idle.push([pid, writer, call]) if pid
      end

      # A forked child must not go on with its parent's writer.
      def self.next_call
        pid, writer, call = @idle.pop
        pid == Process.pid && call < LAST_CALL ? [pid, writer, call + 1] : [Process.pid, Random.urandom(8), 1]
      end
      private_class_method :next_call
    end
    private_constant :RequestIds
  end
end
