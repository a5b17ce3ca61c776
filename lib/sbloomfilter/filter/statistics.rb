# frozen_string_literal: true

require_relative "../base/config"

class BloomFilter
  # What every filter tells of itself. A class that includes this has +filter_config+,
  # +estimated_keys+, and +usage+: the config with the cells in use in each of its tables.
  module Statistics
    # The number of bits, or of counters in a counting filter.
    def m = filter_config.size[0]

    # How many bits a new key sets.
    def k = filter_config.size[1]

    # The bytes that the bits take.
    def bytesize = filter_config.size[2]

    # The hash's seed.
    def seed = filter_config.to_h[:seed]

    # The capacity that the filter was made with, or nil if it was made from m and k.
    def capacity = filter_config.to_h[:capacity]

    # The error rate that the filter was made for, or nil if it was made from m and k.
    def error_rate = filter_config.to_h[:error_rate]

    # What a new key does once the filter is full, or nil if it was made from m and k.
    def on_full = filter_config.to_h[:on_full]

    # Whether a new key would now raise FullError, or <tt>on_full: :continue</tt> has let the rate break.
    def full? = usage.then { |config, used| config.full?(used) }

    # The keys over the capacity, so 1.0 at capacity, or nil if there is none. An expiring filter
    # starts an empty table every half window, and counts only the keys in that table.
    def load_factor = usage.then { |config, used| config.load_factor(used) }

    # Whether the filter holds no key.
    def empty? = usage.last.all?(&:zero?)

    # The share of the bits that are set, from 0.0 to 1.0.
    def fill_ratio = usage.then { |config, used| config.fill_ratio(used) }

    # The chance, as the filter stands now, that a key that was never added is found.
    def false_positive_rate = usage.then { |config, used| config.false_positive_rate(used) }

    # An estimate, from the bits, of how many distinct keys the filter holds. It is
    # Float::INFINITY once every bit is set.
    def approximate_count = estimated_keys.then { |keys| keys.finite? ? keys.round : keys }
    alias size approximate_count
    alias length approximate_count

    # A Hash of the kind, the parameters and the present state.
    def stats
      config, used = usage
      config.to_h.merge(fill_ratio: config.fill_ratio(used), load_factor: config.load_factor(used),
                        full: config.full?(used), approximate_count:,
                        false_positive_rate: config.false_positive_rate(used)).compact
    end

    private

    def parameter_summary(config = filter_config)
      facts = config.to_h
      shown = facts.slice(:capacity, :error_rate, :m, :k, :seed, :window).compact
      usual = { hash: :xxh3, on_full: facts[:kind] == :scalable ? :grow : :raise, renew: true }
      usual.merge(ignore_case: false, trim: false).each do |name, value|
        shown[name] = facts[name] unless [value, nil].include?(facts[name])
      end
      shown.map { |name, value| "#{name}=#{value}" }.join(" ")
    end
  end
end
