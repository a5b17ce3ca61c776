# frozen_string_literal: true

# A filter in a column against a JSON array of the same ids: loading 100 of them, adding one and dumping them again.

require "json"
require_relative "support"
require "sbloomfilter/active_record"

ROUNDS = 20_000
ids = Array.new(100) { |index| 110_000_000_000_000_000 + (index * 7_919_000_003) }
fixed, scalable = [{ capacity: 200 }, { kind: :scalable, capacity: 50 }].map do |keywords|
  BloomFilter::ColumnType.new(error_rate: 1e-4, **keywords)
end
types = { "Scalable, from 50 keys" => scalable, "Fixed, for 200 keys" => fixed,
          "A json column" => ActiveRecord::Type::Json.new }
stored = types.transform_values { |type| type.serialize(type.cast(ids)).to_s }
jobs = types.to_h { |name, type| [name, -> { type.serialize(type.deserialize(stored[name]) << 42) }] }
stored["JSON.parse and generate"] = JSON.generate(ids)
jobs["JSON.parse and generate"] = -> { JSON.generate(JSON.parse(stored["JSON.parse and generate"]) << 42) }

timed = jobs.transform_values { |job| -> { Bench.best(1) { ROUNDS.times { job.call } } } }
times = Bench.best_interleaved(5, timed)
rows = times.map do |name, seconds|
  [name, stored[name].bytesize, seconds / ROUNDS * 1e6, Bench.ratio(seconds / times.values.first)]
end
Bench.table("100 ids of 18 digits, at 1e-4", ["Stored as", "Bytes", "µs", "Time over the first"], rows)
