# frozen_string_literal: true

require "io/wait"

class BloomFilter
  # A Timeout that lands within a read loses its bytes. So the waiting is done first, where it can be.
  module Interrupts
    HELD = { Object => :never }.freeze
    WHILE_BLOCKED = { Object => :on_blocking }.freeze
    # How often an idle pipe lets its reader see whether it should stop.
    POLL_TIMEOUT = 0.1

    class << self
      # Yields, unless +source+ stays idle for a moment. The block reads once, and is interrupted
      # only if nothing can tell whether it will have to wait.
      def when_ready(source, &)
        io = io_under(source)
        return Thread.handle_interrupt(WHILE_BLOCKED, &) unless io && signals_readiness?(io, source)

        Thread.handle_interrupt(HELD, &) if io.wait_readable(POLL_TIMEOUT)
      end

      private

      # Whether +source+ is ready just when +io+ is. ARGF has no buffer of its own, as a GzipReader has.
      def signals_readiness?(io, source) = io.equal?(source) || source.respond_to?(:argv) || io.stat.file?

      def io_under(source)
        io = source.to_io if source.respond_to?(:to_io)
        io if io.is_a?(IO) && !io.closed?
      end
    end
  end
  private_constant :Interrupts
end
