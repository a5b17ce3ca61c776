# frozen_string_literal: true

require_relative "../filter/bloom_filter"

class BloomFilter
  # A filter for "seen lately". A key is found for at least +window+ seconds after it was last
  # added, and is gone by one and a half windows. Every adding method renews a key, +add?+ too,
  # unless the filter was made with <tt>renew: false</tt>.
  class Expiring < BloomFilter
    KIND = :expiring
    DEFAULTS = { **BloomFilter::DEFAULTS, window: nil, renew: true }.freeze

    # Takes +window:+, +renew:+ and the keywords of BloomFilter.new. +capacity+ is the most distinct
    # keys in any one window. +clock+ is a callable that gives seconds.
    def initialize(*size, clock: nil, populate: nil, **options, &block) # rubocop:disable Lint/MissingSuper
      Mistakes.refuse_size(Expiring, size) unless size.empty?
      use_clock(clock) if clock
      start(Native::Config.from_keywords(Expiring, options), populate, &block)
    end

    # The window, in seconds.
    def window = filter_config.to_h[:window]

    private

    def use_clock(clock)
      @bloom_clock = Arguments.callable(:clock, clock)
    end

    # The binding asks this once, when the object gets its filter.
    def own_clock? = !@bloom_clock.nil?

    # The binding calls this before it uses the bits, if there is a clock.
    def current_time
      time = @bloom_clock.call
      time.is_a?(Time) ? time.to_f : Arguments.real("the clock's time", time)
    end
  end
end
