# frozen_string_literal: true

# How the files in the folders fixtures/format-* were made. Every later version must open them.
module Golden
  DIRECTORY = File.expand_path("../fixtures/format-1", __dir__)
  KEYS = Array.new(3000) { |index| "#{"key" * (index % 100)}#{index}" }.freeze
  CLOCK = -> { 1_000_000 }

  FILTERS = {
    "classic" => -> { BloomFilter.new(30_011, 5, 7) },
    "crc32" => -> { BloomFilter.new(30_011, 4, 1, hash: :crc32) },
    "narrow-blocks" => -> { BloomFilter.new(capacity: 10_000, error_rate: 0.1) },
    "one-line" => -> { BloomFilter.new(capacity: 10_000, error_rate: 0.01, seed: (2**64) - 1) },
    "several-lines" => -> { BloomFilter.new(capacity: 10_000, error_rate: 1e-9, seed: 3) },
    "scalable" => -> { BloomFilter::Scalable.new(capacity: 100) },
    "counting" => -> { BloomFilter::Counting.new(capacity: 3000) },
    "expiring" => -> { BloomFilter::Expiring.new(capacity: 3000, window: 60, clock: CLOCK) }
  }.freeze

  SAVED_IN_FORMAT_2 = {
    "grown" => -> { BloomFilter.new(capacity: 100, on_full: :grow) },
    "key-rules" => -> { BloomFilter::Counting.new(capacity: 3000, ignore_case: true, trim: true) },
    "grown-expiring" => lambda {
      BloomFilter::Expiring.new(capacity: 100, window: 60, clock: CLOCK, on_full: :grow, renew: false)
    }
  }.freeze

  # Files that have grown while they were mapped, and have dropped tables too. They are in formats 2 and 3.
  MAPPED = {
    "mapped-scalable" => ->(path) { BloomFilter::Scalable.open(path, capacity: 100).merge(-9000..0).clear },
    "mapped-expiring" => lambda { |path|
      times = [CLOCK.call - 90]
      filter = BloomFilter::Expiring.open(path, capacity: 100, window: 60, clock: -> { times.last }, on_full: :grow)
      filter.merge(-9000..0).tap { times << CLOCK.call }
    }
  }.freeze

  # The second has shards, and several layers.
  STATIC = {
    "static" => -> { BloomFilter::Static.build(KEYS, error_rate: 1e-9, seed: 5) },
    "static-layers" => -> { BloomFilter::Static.build(KEYS + [*1..140_000], error_rate: 0.2) }
  }.freeze

  def self.build(name) = STATIC[name]&.call || FILTERS.merge(SAVED_IN_FORMAT_2).fetch(name).call.merge(KEYS)

  def self.map(name, path) = MAPPED.fetch(name).call(path).merge(KEYS).close

  def self.path(name, format = FILTERS.key?(name) ? 1 : 2)
    File.expand_path("../format-#{format}/#{name}.bloom", DIRECTORY)
  end
end
