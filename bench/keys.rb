# frozen_string_literal: true

# Single calls and batches against Set, and against the cost of any call into C.

require "set"
require_relative "support"
require "sbloomfilter"

COUNT = 1_000_000
keys = Bench.urls(COUNT)
probes = Bench.probes(COUNT)
empty = -> { BloomFilter.new(capacity: COUNT, error_rate: 0.01) }
filled = empty.call.tap { |filter| filter.add_all(keys) }
set = keys.to_set

# BasicObject#equal? is a C method that does one comparison.
jobs = {
  call: -> { Bench.each_call(Object.new, :equal?, keys) },
  insert: -> { Bench.each_call(empty.call, :insert, keys) },
  include: -> { Bench.each_call(filled, :include?, probes) },
  add_all: -> { Bench.best(1, empty) { |filter| filter.add_all(keys) } },
  select: -> { Bench.best(1) { filled.select_included(probes) } },
  set_add: -> { Bench.each_call(Set.new, :add, keys) },
  set_include: -> { Bench.each_call(set, :include?, probes) },
  set_merge: -> { Bench.best(1) { Set.new.merge(keys) } },
  set_select: -> { Bench.best(1) { probes.select { |key| set.include?(key) } } }
}
times = Bench.best_interleaved(21, jobs)
call = times[:call]
pairs = {
  "insert, Set#add" => times.values_at(:insert, :set_add),
  "include?" => times.values_at(:include, :set_include),
  "add_all, Set#merge" => times.values_at(:add_all, :set_merge),
  "select_included, select" => times.values_at(:select, :set_select)
}

rows = pairs.map do |name, (ours, theirs)|
  [name, ours / COUNT * 1e9, theirs / COUNT * 1e9, Bench.ratio(theirs / ours), Bench.ratio(ours / call)]
end
Bench.table("1M 50-byte URLs at 1%; an empty C call takes #{Bench.figure(call / COUNT * 1e9)} ns",
            ["Call", "Ours, ns", "Set, ns", "Speed over Set", "Time over a C call"], rows)

integers = (0...COUNT).to_a
five = probes.first(5)
counting = BloomFilter::Counting.new(capacity: COUNT).merge(keys)
add_all = ->(items) { -> { Bench.best(1, empty) { |filter| filter.add_all(items) } } }
often = ->(&work) { -> { Bench.best(1) { (COUNT / 20).times(&work) } * 20 } }
single = ->(subject, method) { -> { Bench.each_call(subject.call, method, keys) } }
rows = {
  ["add_all of an Enumerator", "of an Array"] => [add_all[keys.each], add_all[keys]],
  ["add_all of a Set", "of an Array"] => [add_all[set], add_all[set.to_a]],
  ["add_all of a Range", "of an Array"] => [add_all[0...COUNT], add_all[integers]],
  ["new(capacity: 100)", "Set.new"] => [often.call { BloomFilter.new(capacity: 100) }, often.call { Set.new }],
  ["select_included of five keys", "select by hand"] =>
    [often.call { filled.select_included(five) }, often.call { five.select { filled.include?(_1) } }],
  **%i[include? count delete].to_h do |method|
    [["Counting##{method}", "a fixed include?"], [single[-> { counting.dup }, method], single[lambda {
                                                                                                filled
                                                                                              }, :include?]]]
  end
}.map do |names, (ours, other)|
  Bench.best_interleaved(7, { ours:, other: }) => { ours:, other: }
  [*names, ours / COUNT * 1e9, other / COUNT * 1e9, Bench.ratio(ours / other)]
end
Bench.table("Other calls", ["Call", "Against", "ns", "Against, ns", "Time"], rows)
