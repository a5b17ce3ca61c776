# frozen_string_literal: true

# Whether the rate, the memory and the speed hold at a billion keys. Each size runs in a new process.

require_relative "support"

# One Array is filled again and again, off the clock, so that the keys take no memory.
def sum_over_batches(range)
  batch = Array.new(100_000, 0)
  range.step(batch.size).sum { |start| yield(batch.fill { |index| start + index }) }
end

def count_found(filter, range)
  sum_over_batches(range) do |keys|
    found = filter.select_included(keys)
    found.size.tap { found.clear }
  end
end

if ARGV.any?
  require "sbloomfilter"
  count = Integer(ARGV.first)
  filter = BloomFilter.new(capacity: count, error_rate: 0.01)
  seconds = sum_over_batches(0...count) { |keys| Bench.seconds { filter.add_all(keys) } }
  puts seconds / count * 1e9, filter.bytesize / 1e6
  puts count_found(filter, -20_000_000...0) / 2e7, count - count_found(filter, 0...count)
  exit
end

ruby = Bench.run(*Bench::RUBY, "-r#{__dir__}/support", "-rsbloomfilter", "-e", "").megabytes
rows = [100_000_000, 1_000_000_000].map do |keys|
  run = Bench.run(*Bench::RUBY, __FILE__, keys.to_s)
  time, size, rate, lost = run.output.split.map(&:to_f)
  excess = (run.megabytes / (size + ruby)) - 1
  [keys, time, size, run.megabytes, format("%+.1f%%", excess * 100), format("%.3f%%", rate * 100), lost.to_i]
end
Bench.table("add_all of Integers at 1%; Ruby itself takes #{Bench.figure(ruby)} MB",
            ["Keys", "ns a key", "bytesize, MB", "Peak MB", "Over bytesize and Ruby", "Measured rate", "Lost"], rows)
