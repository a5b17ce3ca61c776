# frozen_string_literal: true

# Whole-filter calls against plain I/O and copying.

require_relative "support"
require "sbloomfilter"

path = Bench.scratch("filter.bloom")
remove = -> { FileUtils.rm_f(path) }

# 30M keys touch every page of 1 GB.
large, other = [0, 1].map do |part|
  BloomFilter.new(capacity: 790_000_000).tap do |filter|
    filter.add_all((part * 30_000_000)...((part + 1) * 30_000_000))
  end
end
bytes = large.to_bytes
# Its pages exist already, so a copy into it costs no page fault.
target = large.to_bytes
write = -> { File.open(path, "wb") { |file| file.write(bytes) && file.fsync } }
saves = { ours: -> { Bench.best(1, remove) { large.save(path) } }, plain: -> { Bench.best(1, remove) { write.call } } }
rows = {
  "save, write and fsync" => Bench.best_interleaved(5, saves).values,
  "load, File.binread" => [Bench.best(3) { BloomFilter.load(path) }, Bench.best(3) { File.binread(path) }],
  "merge, copying over a String" => [Bench.best(5) { large.merge(other) }, Bench.best(5) { target[0..] = bytes }]
}.map { |name, (ours, plain)| [name, ours * 1e3, plain * 1e3, Bench.ratio(ours / plain)] }
Bench.table("A filter of 1 GB", ["Work", "Ours, ms", "Plain, ms", "Time"], rows)
remove.call
