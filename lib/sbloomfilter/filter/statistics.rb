# frozen_string_literal: true

require_relative "../base/plan"

class BloomFilter
  # What every filter tells of itself. A class that includes this has +filter_plan+,
  # +estimated_keys+, and +tally+: the plan with the cells in use in each of its tables.
  module Statistics
    # The number of bits, or of counters in a counting filter.
    def m = filter_plan.size[0]

    # How many bits a new key sets.
    def k = filter_plan.size[1]

    # The bytes that the bits take.
    def bytesize = filter_plan.size[2]

    # The hash's seed.
    def seed = filter_plan.to_h[:seed]

    # The capacity that the filter was made with, or nil if it was made from m and k.
    def capacity = filter_plan.to_h[:capacity]

    # The error rate that the filter promises, or nil if it was made from m and k.
    def error_rate = filter_plan.to_h[:error_rate]

    # Whether the filter holds no key.
    def empty? = tally.last.all?(&:zero?)

    # The share of the bits that are set, from 0.0 to 1.0.
    def fill_ratio = tally.then { |plan, used| plan.fill_ratio(used) }

    # The chance, as the filter stands now, that a key that was never added is found.
    def false_positive_rate = tally.then { |plan, used| plan.false_positive_rate(used) }

    # An estimate, from the bits, of how many distinct keys the filter holds. It is
    # Float::INFINITY once every bit is set.
    def approximate_count = estimated_keys.then { |keys| keys.finite? ? keys.round : keys }

    # A Hash of the kind, the parameters and the present state.
    def stats
      plan, used = tally
      facts = plan.to_h
      facts.delete(:window) unless facts[:window]
      facts.delete(:on_full) if facts[:kind] == :scalable || !facts[:capacity]
      facts.merge(fill_ratio: plan.fill_ratio(used), approximate_count:,
                  false_positive_rate: plan.false_positive_rate(used))
    end

    private

    def parameter_summary
      facts = filter_plan.to_h
      shown = facts.slice(:capacity, :error_rate, :m, :k, :seed, :window).compact
      shown[:hash] = facts[:hash] unless facts[:hash] == :xxh3
      shown.map { |name, value| "#{name}=#{value}" }.join(" ")
    end
  end
end
