# frozen_string_literal: true

# Single calls and batches against Set, and against the cost of any call into C.

require "set"
require_relative "support"
require "sbloomfilter"

COUNT = 1_000_000
keys = Bench.urls(COUNT)
probes = Bench.urls(COUNT, from: COUNT / 2).shuffle(random: Random.new(1)).map { |key| "#{key} ".chop }
empty = -> { BloomFilter.new(capacity: COUNT, error_rate: 0.01) }
filled = empty.call.tap { |filter| filter.add_all(keys) }
set = keys.to_set

# BasicObject#equal? is a C method that does one comparison.
call = Bench.each_call(:equal?, keys, -> { Object.new })
pairs = {
  "insert, Set#add" => [Bench.each_call(:insert, keys, empty), Bench.each_call(:add, keys, -> { Set.new })],
  "include?" => [filled, set].map { |subject| Bench.each_call(:include?, probes, -> { subject }) },
  "add_all, Set#merge" => [Bench.best(7, empty) { |filter| filter.add_all(keys) }, Bench.best(7) { Set.new.merge(keys) }],
  "select_included, select" => [Bench.best(7) { filled.select_included(probes) },
                                Bench.best(7) { probes.select { |key| set.include?(key) } }]
}

rows = pairs.map do |name, (ours, theirs)|
  [name, ours / COUNT * 1e9, theirs / COUNT * 1e9, Bench.ratio(theirs / ours), Bench.ratio(ours / call)]
end
Bench.table("1M 50-byte URLs at 1%; an empty C call takes #{Bench.figure(call / COUNT * 1e9)} ns",
            ["Call", "Ours, ns", "Set, ns", "Speed over Set", "Time over a C call"], rows)
