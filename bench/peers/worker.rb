# frozen_string_literal: true

# Measures one Ruby filter, in a process of its own because the gems' names clash.
# Takes its name, the number of keys, the rounds, and the files of keys, probes and absent keys.
# Prints the nanoseconds for an add, a query and a batch add, the bits a key and the measured rate.

require "objspace"
require_relative "../support"

RATE = 0.01
SLICE = 1_000_000

# Each is called by its fastest way: the C method itself, where a gem wraps one in Ruby.
Peer = Struct.new(:library, :add, :batch, :make, :bits)
optimum = ->(count, rate) { [(-count * Math.log(rate) / (Math.log(2)**2)).ceil, (-Math.log2(rate)).round.clamp(1..)] }
PEERS = {
  "sbloomfilter" => Peer.new("sbloomfilter", :insert, :add_all,
                             ->(count, rate) { BloomFilter.new(capacity: count, error_rate: rate) }, ->(it) { it.m }),
  "Set" => Peer.new("set", :add, :merge, ->(*) { Set.new }, ->(_) { ObjectSpace.memsize_of_all * 8 }),
  "fast_bloom_filter" => Peer.new("fast_bloom_filter", :add, :add_all,
                                  ->(count, rate) { FastBloomFilter::Filter.new(error_rate: rate, initial_capacity: count) },
                                  ->(it) { it.stats[:total_bits] }),
  "bloom_fit" => Peer.new("bloom_fit", :add, nil, ->(*size) { CBloomFilter.new(*optimum.call(*size)) }, ->(it) { it.m }),
  "bloomfilter-rb" => Peer.new("bloomfilter-rb", :insert, nil,
                               ->(*size) { CBloomFilter.new(*optimum.call(*size), 1, 1, false) }, ->(it) { it.m })
}.freeze

name, count, rounds, keys_path, *paths = ARGV
count = Integer(count)
peer = PEERS.fetch(name)
require peer.library
probes, absent = paths.map { |path| File.readlines(path, chomp: true) }

fill = lambda do |size, &add|
  File.open(keys_path) { |file| Array.new(size / SLICE) { add.call(file.each_line(chomp: true).first(SLICE)) }.sum }
end
rate_of = ->(filter) { absent.count { |key| filter.include?(key) }.fdiv(absent.size) }

# What a gem is asked for and what it gives can differ, so ask for the rate that gives 1%.
asked = RATE
4.times do
  filter = peer.make.call(SLICE, asked)
  fill.call(SLICE) { |keys| Bench.each_call(filter, peer.add, keys) }
  measured = rate_of.call(filter)
  break if measured.zero? || (measured - RATE).abs < RATE * 0.05

  asked = (asked * RATE / measured).clamp(RATE / 10, 0.5)
end

filter = nil
jobs = {
  add: -> { peer.make.call(count, asked).then { |made| fill.call(count) { Bench.each_call(filter = made, peer.add, _1) } } / count },
  query: -> { Bench.each_call(filter, :include?, probes) / probes.size }
}
if peer.batch
  jobs[:batch] = lambda do
    peer.make.call(count, asked).then { |made| fill.call(count) { |keys| Bench.seconds { made.public_send(peer.batch, keys) } } } / count
  end
end
times = Bench.best_of_turns(Integer(rounds), jobs)
rate = rate_of.call(filter)
probes = absent = nil
GC.start
puts [*times.values_at(:add, :query, :batch).map { |time| time ? time * 1e9 : "-" }, peer.bits.call(filter).fdiv(count), rate].join(" ")
