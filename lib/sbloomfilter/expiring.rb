# frozen_string_literal: true

class BloomFilter
  # A filter for "seen lately". A key is found for at least +window+ seconds after it was last
  # added, and is gone by one and a half windows. Every adding method renews a key, +add?+ too.
  class Expiring < BloomFilter
    # Counts time asleep too, and cannot be set.
    STEADY = defined?(Process::CLOCK_BOOTTIME) ? Process::CLOCK_BOOTTIME : Process::CLOCK_MONOTONIC
    # Makes the steady clock read as Unix time, which still means the same after a save and a load.
    UNIX_OFFSET = Process.clock_gettime(Process::CLOCK_REALTIME) - Process.clock_gettime(STEADY)
    private_constant :STEADY, :UNIX_OFFSET

    # +capacity+ is the most distinct keys in any one window. +clock+ is a callable that gives
    # seconds. It also takes +error_rate:+, +seed:+ and +on_full:+, as BloomFilter.new does.
    def initialize(window:, clock: nil, **options) # rubocop:disable Lint/MissingSuper
      Native.create(self, Native::Plan.from_capacity(:expiring, window, **options))
      use_clock(clock)
    end

    # The window, in seconds.
    def window = plan.to_h[:window]

    private

    def use_clock(clock)
      @bloom_clock = Arguments.callable(:clock, clock) if clock
    end

    # The binding calls this before it uses the bits.
    def current_time
      return UNIX_OFFSET + Process.clock_gettime(STEADY) unless @bloom_clock

      time = @bloom_clock.call
      time.is_a?(Time) ? time.to_f : Arguments.real("the clock's time", time)
    end
  end
end
