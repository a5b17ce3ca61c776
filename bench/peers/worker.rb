# frozen_string_literal: true

# Measures one Ruby filter, in a process of its own because the gems' names clash.
# Takes its name, the number of keys, the rounds, and the files of keys, probes and absent keys.
# Prints the nanoseconds for an add, a query and a batch add, the bits a key and the measured rate.

require "objspace"
require_relative "../support"

RATE = 0.01
SLICE = 1_000_000

def optimum(count, rate) = [(-count * Math.log(rate) / (Math.log(2)**2)).ceil, (-Math.log2(rate)).round.clamp(1..)]

# Each is called by its fastest way: the C method itself, where a gem wraps one in Ruby.
PEERS = {
  "sbloomfilter" => {
    make: ->(count, rate) { BloomFilter.new(capacity: count, error_rate: rate) },
    add: :insert, batch: :add_all, bits: :m.to_proc
  },
  "Set" => { make: ->(*) { Set.new }, add: :add, batch: :merge, bits: ->(_) { ObjectSpace.memsize_of_all * 8 } },
  "fast_bloom_filter" => {
    make: ->(count, rate) { FastBloomFilter::Filter.new(error_rate: rate, initial_capacity: count) },
    add: :add, batch: :add_all, bits: ->(filter) { filter.stats[:total_bits] }
  },
  "bloom_fit" => { make: ->(*size) { CBloomFilter.new(*optimum(*size)) }, add: :add, bits: :m.to_proc },
  "bloomfilter-rb" => {
    make: ->(*size) { CBloomFilter.new(*optimum(*size), 1, 1, false) }, add: :insert, bits: :m.to_proc
  }
}.freeze

name, count, rounds, KEYS_PATH, *paths = ARGV
count = Integer(count)
peer = PEERS.fetch(name)
require name.downcase
probes, absent = paths.map { |path| File.readlines(path, chomp: true) }

# Reads the keys off the clock, and returns the seconds a key that the block reports.
def time_slices(count)
  File.open(KEYS_PATH) do |file|
    Array.new(count / SLICE) { yield file.each_line(chomp: true).first(SLICE) }.sum / count
  end
end

def rate_of(filter, absent) = absent.count { |key| filter.include?(key) }.fdiv(absent.size)

# What a gem is asked for and what it gives can differ, so ask for the rate that gives 1%.
asked = RATE
filter = nil
4.times do
  filter = peer[:make].call(SLICE, asked)
  time_slices(SLICE) { |keys| Bench.each_call(filter, peer[:add], keys) }
  measured = rate_of(filter, absent)
  break if measured.zero? || (measured - RATE).abs < RATE * 0.05

  asked = (asked * RATE / measured).clamp(RATE / 10, 0.5)
end

renew = -> { filter = peer[:make].call(count, asked) }
jobs = {
  add: -> { renew.call && time_slices(count) { |keys| Bench.each_call(filter, peer[:add], keys) } },
  query: -> { Bench.each_call(filter, :include?, probes) / probes.size },
  batch: -> { renew.call && time_slices(count) { |keys| Bench.seconds { filter.public_send(peer[:batch], keys) } } }
}
jobs.delete(:batch) unless peer[:batch]
times = Bench.best_interleaved(Integer(rounds), jobs).transform_values { |seconds| seconds * 1e9 }
rate = rate_of(filter, absent)
[probes, absent].each(&:clear)
GC.start
puts [times[:add], times[:query], times.fetch(:batch, "-"), peer[:bits].call(filter).fdiv(count), rate].join(" ")
