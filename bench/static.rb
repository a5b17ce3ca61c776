# frozen_string_literal: true

# Static filters: their size, building them against xorf, and asking them against a fixed filter.
# BILLION=1 adds a build of a billion keys, which needs 17 GB of scratch space.

require_relative "support"
require "sbloomfilter"

Static = BloomFilter::Static
RATES = [0.01, 1e-6, 1e-9].freeze
PATH = Bench.scratch("static.bloom")
$stdout.sync = true

rows = [1000, 1_000_000, 20_000_000].product(RATES).map do |count, error_rate|
  bits = [Static.build(0...count, error_rate:), BloomFilter.new(capacity: count, error_rate:)].map do |filter|
    filter.to_bytes.size * 8.0 / count
  end
  [count, error_rate.to_s, *bits, format("%.1f%%", ((bits.first / -Math.log2(error_rate)) - 1) * 100)]
end
Bench.table("Bits a key, header included", ["Keys", "error_rate", "Static", "Fixed", "Over the least possible"], rows)

target = Bench.scratch("target")
system(*%W[cargo build --quiet --release --locked --bin static --manifest-path #{__dir__}/core/Cargo.toml
           --target-dir #{target}], exception: true)
ruby = ->(code) { [*Bench::RUBY, "-rsbloomfilter", "-e", code] }
range = ->(count) { ruby.call("BloomFilter::Static.build(0...#{count}, threads: 2, path: #{PATH.dump})") }
command = [*Bench::RUBY, "#{Bench::ROOT}/exe/sbloomfilter", "build", "--static", "--threads", "2", "--error-rate",
           "0.01", PATH]
builds = { "xorf's BinaryFuse8" => %W[#{target}/release/static xorf 20000000],
           "Our core" => %W[#{target}/release/static ours 20000000],
           "Static.build of a Range, to a file" => range.call(20_000_000),
           "build --static, of URLs in a file" => [*command, Bench.url_file(20_000_000)] }
runs = Bench.best_interleaved(5, builds.transform_values { |line| -> { Bench.run(*line) } }, &:seconds)
rows = runs.map do |name, run|
  [name, run.seconds * 1e3, Bench.ratio(runs.values[0].seconds / run.seconds), run.megabytes]
end
Bench.table("Building 20M keys at 1%, start-up included", ["Build", "ms", "Speed over xorf", "Peak MB"], rows)

if ENV.key?("BILLION")
  rows = [0, 100_000_000, 1_000_000_000].map do |count|
    Bench.run(*range.call(count)).then do
      [count, _1.seconds, _1.megabytes]
    end
  end
  Bench.table("Building a Range at 1% on two threads", ["Keys", "Seconds", "Peak MB"], rows)
end

rows = [1_000_000, 100_000_000].product([0.01, 1e-9]).map do |count, error_rate|
  filters = { static: Static.build(0...count, error_rate:), fixed: BloomFilter.new(capacity: count, error_rate:) }
  filters[:fixed].add_all(0...count)
  random = Random.new(1)
  probes = Array.new(1_000_000) { random.rand(2 * count).to_s }
  calls = [->(filter) { Bench.each_call(filter, :include?, probes) },
           ->(filter) { Bench.seconds { filter.select_included(probes) } }]
  figures = calls.flat_map do |call|
    static, fixed = Bench.best_interleaved(5, filters.transform_values { |filter| -> { call.call(filter) } }).values
    [static * 1e3, Bench.ratio(static / fixed)]
  end
  [count, error_rate.to_s, *figures]
end
Bench.table("Queries, of which half are present",
            ["Keys", "error_rate", "include?, ns", "Time over fixed", "select_included, ns", "Time over fixed"], rows)
