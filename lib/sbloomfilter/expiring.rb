# frozen_string_literal: true

class BloomFilter
  # A filter for "seen lately". A key is found for at least +window+ seconds after it was last
  # added, and is gone by one and a half windows. Every adding method renews a key, +add?+ too.
  class Expiring < BloomFilter
    # +capacity+ is the most distinct keys in any one window. +clock+ is a callable that gives
    # seconds. It also takes +error_rate:+, +seed:+ and +on_full:+, as BloomFilter.new does.
    def initialize(window:, clock: nil, **options) # rubocop:disable Lint/MissingSuper
      Native.create(self, Native::Plan.from_capacity(:expiring, window, **options))
      use_clock(clock)
    end

    # The window, in seconds.
    def window = filter_plan.to_h[:window]

    private

    def use_clock(clock)
      @bloom_clock = Arguments.callable(:clock, clock) if clock
    end

    # The binding calls this before it uses the bits, if there is a clock.
    def current_time
      time = @bloom_clock.call
      time.is_a?(Time) ? time.to_f : Arguments.real("the clock's time", time)
    end
  end
end
