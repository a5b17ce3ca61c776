# frozen_string_literal: true

# How the files in fixtures/format-1 were made. Every later version must open them.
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

  def self.build(name) = FILTERS.fetch(name).call.tap { |filter| filter.add_all(KEYS) }

  def self.path(name) = File.join(DIRECTORY, "#{name}.bloom")
end
