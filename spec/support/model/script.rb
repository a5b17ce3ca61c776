# frozen_string_literal: true

module Model
  # A random filter, and random calls on it. A capacity is small, so that the filter often fills and grows.
  class Script
    include Dice

    attr_reader :kind, :keywords, :keys, :first_keys, :calls

    def initialize(kind, random)
      @kind = kind
      @random = random
      @rates = pick([1e-12], [1e-12], [0.3, 0.1, 0.01])
      @keywords = { **changeable, ignore_case: chance(0.3), trim: chance(0.3) }
      @keys = Keys.new(random, (keywords[:capacity] * pick(0.5, 2, 8)).ceil.clamp(4, 400))
      @first_keys = keys.some(pick(0, keywords[:capacity].clamp(..30)))
      @calls = Calls.new(self, random).take(40)
    end

    # Values for the keywords that a rebuild can change.
    def changeable
      { capacity: pick(1, 5, 20, 20, 60, 200), error_rate: pick(*@rates), seed: pick(0, 0, 7, (2**64) - 1),
        **(kind == :scalable ? {} : { on_full: }),
        **(kind == :expiring ? { window: pick(1.0, 2.0), renew: chance(0.6) } : {}) }
    end

    def on_full
      return :grow if kind == :scalable

      pick(:raise, :raise, :continue, *(%i[grow grow] unless kind == :counting))
    end

    # Redis cannot merge a filter.
    def fits_redis? = calls.none? { |call| [call, *call.meanwhile].any? { _1.name == :merge } }
  end
end
