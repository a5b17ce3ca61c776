# frozen_string_literal: true

# The other kinds against a fixed filter, and the memory of a scalable one as it grows.

require_relative "support"
require "sbloomfilter"

COUNT = 10_000_000
keys = Bench.urls(COUNT)
kinds = {
  "BloomFilter" => -> { BloomFilter.new(capacity: COUNT) },
  "Counting" => -> { BloomFilter::Counting.new(capacity: COUNT) },
  "Expiring" => -> { BloomFilter::Expiring.new(capacity: COUNT, window: 3600) },
  "Scalable" => -> { BloomFilter::Scalable.new }
}
times = Bench.best_interleaved(7, kinds.transform_values { |make| -> { Bench.best(1, make) { _1.add_all(keys) } } })
rows = kinds.map do |name, make|
  bits = make.call.tap { |filter| filter.add_all(keys) }.bytesize * 8.0 / COUNT
  [name, times[name] / COUNT * 1e9, Bench.ratio(times[name] / times["BloomFilter"]), bits]
end
Bench.table("add_all of 10M URLs at 1%", ["Kind", "ns a key", "Time over fixed", "Bits a key"], rows)

# Sizes are spaced evenly on a log scale, so that every doubling weighs the same.
rows = [[100_000, 0.01], [1, 0.01], [100_000, 1e-9], [1, 1e-9]].map do |start, error_rate|
  filter = BloomFilter::Scalable.new(capacity: start, error_rate:)
  costs = [0, *(500..800).map { |step| (10**(step / 100.0)).round }].each_cons(2).map do |from, to|
    filter.add_all(from...to)
    filter.bytesize.fdiv(BloomFilter.new(capacity: to, error_rate:).bytesize)
  end
  measured = filter.select_included(-10_000_000...0).size / 1e7
  [start, error_rate.to_s, Bench.ratio(costs.sum / costs.size), Bench.ratio(costs.max), filter.false_positive_rate,
   measured]
end
Bench.table("Scalable from 100,000 to 100M keys, against a fixed filter of each size",
            ["Start", "error_rate", "Mean memory", "Worst memory", "Rate from the bits", "Rate on 10M probes"], rows)
