# frozen_string_literal: true

# Each kind in a mapped file against the same kind in memory, and the pauses that others cause.
# The arguments are the numbers of keys.

require_relative "support"
require "sbloomfilter"

PATH = Bench.scratch("shared.bloom")
TIMED = 1_000_000

def kinds(count)
  { BloomFilter => { capacity: count }, BloomFilter::Scalable => {}, BloomFilter::Counting => { capacity: count },
    BloomFilter::Expiring => { capacity: count, window: 1e6 } }
end

def shared(kind, **options) = FileUtils.rm_f(PATH).then { kind.open(PATH, **options) }

# Nanoseconds a key in a filter of +count+ keys, which Integers fill up to the timed ones.
def times(filter, count, keys, probes)
  filter.add_all(TIMED...count)
  first, second = keys.each_slice(TIMED / 2).to_a
  adds = [Bench.each_call(filter, :add?, first), Bench.seconds { filter.add_all(second) }].map { _1 * 2 }
  query = Array.new(3) { Bench.each_call(filter, :include?, probes) }.min
  filter.close
  [query, *adds].map { |seconds| seconds / TIMED * 1e9 }
end

# The longest that one add? takes here, while another process fills the filter.
def longest_pause(filter, &)
  filler = Process.detach(fork(&))
  (1..).lazy.take_while { filler.alive? }.map { |key| Bench.seconds { filter.add?(-key) } }.max
ensure
  filter.close
end

keys = Bench.urls(TIMED)
probes = Bench.probes(TIMED)
counts = ARGV.empty? ? [1_000_000, 20_000_000] : ARGV.map { Integer(_1) }
rows = counts.flat_map do |count|
  kinds(count).map do |kind, options|
    makers = [-> { shared(kind, **options) }, -> { kind.new(**options) }]
    rounds = Array.new(count > TIMED ? 1 : 5) { makers.map { times(_1.call, count, keys, probes) } }
    in_file, in_memory = rounds.transpose.map { |place| place.transpose.map(&:min) }
    cells = in_file.zip(in_memory).map { |ours, local| "#{ours.round} / #{local.round} = #{Bench.ratio(ours / local)}" }
    [kind.name[/\w+\z/], count, *cells]
  end
end
Bench.table("ns a key, shared / in memory, at 1%", %w[Kind Keys include? add? add_all], rows)

count = counts.max
steady = shared(BloomFilter, capacity: count * 2)
pauses = { "None" => longest_pause(steady) { steady.add_all(0...count) } }
growing = shared(BloomFilter::Scalable)
pauses["Growth"] = longest_pause(growing) { growing.add_all(0...count) }
expiring = shared(BloomFilter::Expiring, capacity: count, window: 0.5)
pauses["Change of period"] = longest_pause(expiring) { expiring.add_all(0...count) }
Bench.table("The longest add? while another process adds #{Bench.figure(count)} keys", %w[Cause ms],
            pauses.map { |cause, seconds| [cause, seconds * 1e3] })
FileUtils.rm_f(PATH)
