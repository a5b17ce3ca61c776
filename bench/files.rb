# frozen_string_literal: true

# Whole-filter calls against plain I/O and copying, and a shared filter against a private one.

require_relative "support"
require "sbloomfilter"

path = Bench.scratch("filter.bloom")
remove = -> { FileUtils.rm_f(path) }

# 30M keys touch every page of 1 GB.
large, other = [0, 1].map do |part|
  BloomFilter.new(capacity: 790_000_000).tap { |filter| filter.add_all((part * 30_000_000)...((part + 1) * 30_000_000)) }
end
bytes = large.to_bytes
write = -> { File.open(path, "wb") { |file| file.write(bytes) && file.fsync } }
saves = Array.new(3) { [Bench.best(1, remove) { large.save(path) }, Bench.best(1, remove) { write.call }] }
rows = {
  "save, write and fsync" => saves.transpose.map(&:min),
  "load, File.binread" => [Bench.best(3) { BloomFilter.load(path) }, Bench.best(3) { File.binread(path) }],
  # Writing to a String's copy makes Ruby copy its bytes.
  "merge, copying a String" => [Bench.best(3) { large.merge(other) }, Bench.best(3) { bytes.dup.setbyte(0, 0) }]
}.map { |name, (ours, plain)| [name, ours * 1e3, plain * 1e3, Bench.ratio(ours / plain)] }
Bench.table("A filter of 1 GB", ["Work", "Ours, ms", "Plain, ms", "Time"], rows)

COUNT = 1_000_000
keys = Bench.urls(COUNT)
probes = Bench.urls(COUNT, from: COUNT / 2)
makers = [-> { remove.call && BloomFilter.open(path, capacity: COUNT) }, -> { BloomFilter.new(capacity: COUNT) }]
filled = makers.map { |make| make.call.tap { |filter| filter.add_all(keys) } }
rows = {
  "include?" => filled.map { |filter| Bench.each_call(:include?, probes, -> { filter }, rounds: 15) },
  "add?" => makers.map { |make| Bench.each_call(:add?, keys, make, rounds: 15) }
}.map { |name, (shared, private)| [name, shared / COUNT * 1e9, private / COUNT * 1e9, Bench.ratio(shared / private)] }
Bench.table("1M URLs at 1%", ["Call", "Shared, ns", "In memory, ns", "Time"], rows)
remove.call
