# frozen_string_literal: true

require "stringio"

module Syscalls
  # Which keys a filter must hold. It is a log in a file, so that all processes share it and it outlives them.
  class Ledger
    WINDOW = 60

    # Its state is :adding, then :added, then :flushed.
    Batch = Struct.new(:keys, :time, :state)

    # What follows from the log. Each method that takes an argument is one kind of entry.
    class State
      attr_reader :batches, :now, :space

      def initialize
        @batches = []
        @now = Golden::CLOCK.call
        @opened = @durable = false
      end

      # Whether there must be a file.
      def file? = @opened || @durable

      def held = batches.reject { _1.state == :adding }.map(&:keys)

      def adding(keys) = batches << Batch.new(keys, now, :adding)

      def added(keys) = batches.each { _1.state = :added if _1.keys == keys && _1.state == :adding }

      # Any file at the path holds these, however it got there.
      def stored(keys) = batches << Batch.new(keys, now, :flushed)

      def reserved(bytes) = @space = bytes

      def opened(_) = @opened = true

      def flushed(ranges)
        @durable = true
        batches.each { _1.state = :flushed if ranges.include?(_1.keys) }
      end

      def keep_only(ranges) = batches.select! { ranges.include?(_1.keys) }

      def wait(seconds)
        @now += seconds
        batches.reject! { now - _1.time > WINDOW }
      end

      def power_cut(_)
        @opened = false
        batches.select! { _1.state == :flushed }
      end
    end

    def initialize(path)
      @file = File.open(path, "a+b")
    end

    def path = @file.path

    def bytes = @file.pread(@file.size, 0)

    def append(bytes) = @file.syswrite(bytes)

    def note(entry, argument = nil) = append(Marshal.dump([entry, argument]))

    def state
      log = StringIO.new(bytes)
      state = State.new
      state.public_send(*Marshal.load(log)) until log.eof? # rubocop:disable Security/MarshalLoad
      state
    end

    # A Range of keys that were not used before the last entry.
    def new_keys(count) = (@file.size * 1_000_000).then { _1...(_1 + count) }

    def close = @file.close
  end
end
