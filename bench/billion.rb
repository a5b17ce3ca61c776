# frozen_string_literal: true

# Whether the rate, the memory and the speed hold at a billion keys. Each size runs in a new process.

require_relative "support"

if ARGV.any?
  require "sbloomfilter"
  count = Integer(ARGV.first)
  filter = BloomFilter.new(capacity: count, error_rate: 0.01)
  # One Array is filled again and again, off the clock, so that the keys take no memory.
  batch = Array.new(100_000, 0)
  each_batch = ->(range, &work) { range.step(batch.size).sum { |start| work.call(batch.fill { |index| start + index }) } }
  seconds = each_batch.call(0...count) { |keys| Bench.seconds { filter.add_all(keys) } }
  found = ->(range) { each_batch.call(range) { |keys| filter.select_included(keys).then { |yes| yes.size.tap { yes.clear } } } }
  puts seconds / count * 1e9, filter.bytesize / 1e6, found.call(-20_000_000...0) / 2e5, count - found.call(0...count)
  exit
end

ruby = Bench.run(*Bench::RUBY, "-r#{__dir__}/support", "-rsbloomfilter", "-e", "").megabytes
rows = [100_000_000, 1_000_000_000].map do |count|
  run = Bench.run(*Bench::RUBY, __FILE__, count.to_s)
  time, size, rate, lost = run.output.split.map(&:to_f)
  [count, time, size, run.megabytes, format("%+.1f%%", ((run.megabytes / (size + ruby)) - 1) * 100), format("%.3f%%", rate), lost.to_i]
end
Bench.table("add_all of Integers at 1%; Ruby itself takes #{Bench.figure(ruby)} MB",
            ["Keys", "ns a key", "bytesize, MB", "Peak MB", "Over bytesize and Ruby", "Measured rate", "Keys not found"], rows)
