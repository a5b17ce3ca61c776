# frozen_string_literal: true

# Each public call on each kind, in memory and in a file, on a tiny and a large filter.

require_relative "support"
require "sbloomfilter"

PATH = Bench.scratch("methods.bloom")
KEYS = {
  "a String" => Bench.url(1), "an Integer" => 12_345, "a Symbol" => :name, "a Bignum" => 2**70,
  "an Array" => [12, "name"], "1 KB" => "x" * 1000
}.freeze
BATCH = Array.new(100) { Bench.url(_1) }.freeze

CALLS = {
  **KEYS.to_h { |name, key| ["include? of #{name}", ->(filter) { filter.include?(key) }] },
  **%i[add add?].to_h { |name| [name, ->(filter) { filter.public_send(name, 1) }] },
  **%i[add_all add_new select_included include_each superset?].to_h do |name|
    ["#{name} of 100", ->(filter) { filter.public_send(name, BATCH) }]
  end,
  "add_all of 100, with a block" => ->(filter) { filter.add_all(BATCH, &:itself) },
  **%i[m capacity size empty? full? load_factor stats inspect reload flush dup to_bytes].to_h { [_1, _1.to_proc] },
  "rebuild" => ->(filter) { filter.rebuild { _1 << 1 } }, "clear" => :clear.to_proc
}.freeze

# Microseconds a call, over about a hundredth of a second.
def time(filter, call)
  count = (0.01 / Bench.seconds { call.call(filter) }).clamp(1, 20_000).to_i
  Bench.best(2) { count.times { call.call(filter) } } / count * 1e6
end

kinds = { BloomFilter => {}, BloomFilter::Scalable => {}, BloomFilter::Counting => {},
          BloomFilter::Expiring => { window: 1e6 } }
[1000, 10_000_000].each do |capacity|
  columns = kinds.to_a.product(%i[new open]).to_h do |(kind, options), way|
    FileUtils.rm_f(PATH)
    filter = kind.public_send(way, *(PATH if way == :open), capacity:, **options).merge(0...(capacity / 10))
    ["#{kind.name[/\w+\z/]}.#{way}", CALLS.values.map { time(filter, _1) }].tap { filter.close }
  end
  Bench.table("µs a call at a capacity of #{Bench.figure(capacity)}", ["Call", *columns.keys],
              CALLS.keys.zip(*columns.values))
end
FileUtils.rm_f(PATH)
