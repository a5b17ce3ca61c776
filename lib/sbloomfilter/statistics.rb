# frozen_string_literal: true

class BloomFilter
  # What every filter tells of itself. A class that includes this has +filter_plan+ and +used_cells+.
  module Statistics
    # The number of bits, or of counters in a counting filter.
    def m = filter_plan.to_h[:m]

    # How many bits a new key sets.
    def k = filter_plan.to_h[:k]

    # The hash's seed.
    def seed = filter_plan.to_h[:seed]

    # The capacity that the filter was made with, or nil if it was made from m and k.
    def capacity = filter_plan.to_h[:capacity]

    # The error rate that the filter promises, or nil if it was made from m and k.
    def error_rate = filter_plan.to_h[:error_rate]

    # The bytes that the bits take.
    def bytesize = filter_plan.to_h[:bytesize]

    # Whether the filter holds no key.
    def empty? = used_cells.all?(&:zero?)

    # The share of the bits that are set, from 0.0 to 1.0.
    def fill_ratio = cell_statistics.first

    # The chance, as the filter stands now, that a key that was never added is found.
    def false_positive_rate = cell_statistics.last

    private

    # The cells are read first: a filter that grows in between then only has an empty layer more.
    def cell_statistics = used_cells.then { |used| filter_plan.statistics(used) }

    def parameter_summary
      facts = filter_plan.to_h
      shown = facts.slice(:capacity, :error_rate, :m, :k, :seed).compact
      shown[:window] = facts[:window] if facts[:kind] == :expiring
      shown[:hash] = facts[:hash] unless facts[:hash] == :xxh3
      shown.map { |name, value| "#{name}=#{value}" }.join(" ")
    end
  end
end
