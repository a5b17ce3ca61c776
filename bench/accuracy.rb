# frozen_string_literal: true

# Measured against predicted error rates over many seeds, for both hashes.

require_relative "chart"
require_relative "support"
require "sbloomfilter"

SEEDS = (1..30).map { |index| index * 1000 }.freeze
HASHES = %i[xxh3 crc32].freeze
COUNT = 100_000

random = Random.new(1)
words = File.readlines(Bench::WEB2, chomp: true).shuffle(random:)
uuids = Array.new(COUNT * 5) { random.bytes(16).unpack("H8H4H4H4H12").join("-") }
numbers = Array.new(COUNT * 5, &:to_s)

# The first six are the rows of Fan et al.'s table.
cases = [[4, 3], [6, 4], [8, 6], [10, 7], [12, 8], [15, 8]].map { |bits, k| ["words", words, bits * COUNT, k] }
sizes = [[1_000_003, 7], [2**20, 7], [2**21, 7]]
cases += [["UUIDs", uuids], ["numbers", numbers]].product(sizes).map { |keys, size| keys + size }

points = HASHES.to_h { |hash| [hash, []] }
rows = cases.map do |name, keys, m, k|
  members = keys.first(COUNT)
  others = keys.drop(COUNT)
  predicted = (1 - Math.exp(-k * COUNT.fdiv(m)))**k
  cells = HASHES.map do |hash|
    rates = SEEDS.map do |seed|
      BloomFilter.new(m, k, seed, hash:).tap { _1.add_all(members) }.select_included(others).size.fdiv(others.size)
    end
    points[hash].concat(rates.select { |rate| rate >= 1e-4 }.map { |rate| [predicted, rate] })
    mean = rates.sum / rates.size
    variance = rates.sum { |rate| (rate - mean)**2 } / (rates.size - 1)
    format("%#.3g%% ± %#.2g", mean * 100, Math.sqrt(variance) * 100)
  end
  [name, m, k, format("%#.3g%%", predicted * 100), *cells]
end

Bench.table("100,000 keys: the mean and standard deviation over #{SEEDS.size} seeds",
            %w[Keys m k Predicted XXH3 CRC32], rows)
Chart.scatter("accuracy", points.transform_keys(&:upcase).transform_keys(&:to_s))

static_cases = [["words", words, 1000], ["UUIDs", uuids, 10_000], ["numbers", numbers, COUNT]]
rows = static_cases.product([0.1, 0.01, 1e-4]).map do |(name, keys, count), error_rate|
  others = 1_000_000...4_000_000
  rates = SEEDS.map do |seed|
    BloomFilter::Static.build(keys.first(count), error_rate:, seed:).select_included(others).size.fdiv(others.size)
  end
  [name, count, *[error_rate, rates.sum / rates.size, rates.max].map { |rate| format("%#.3g%%", rate * 100) }]
end
Bench.table("Static filters, with 3M other keys for each seed", %w[Keys Count error_rate Mean Highest], rows)
