# frozen_string_literal: true

# Each batch call on each kind, in memory and in a file, with each sort of input.

require_relative "support"
require "sbloomfilter"

PATH = Bench.scratch("batches.bloom")
CALLS = %i[add_all add_new select_included reject_included include_each superset?].freeze
KINDS = { BloomFilter => {}, BloomFilter::Scalable => {}, BloomFilter::Counting => {},
          BloomFilter::Expiring => { window: 1e6 } }.freeze
ERROR_RATE = Float(ENV.fetch("ERROR_RATE", 0.01))

# Nanoseconds a key. The keys of an add are new, unless there are few.
def time(filter, call, (keys, block))
  rounds = (20_000 / keys.size).clamp(1..)
  setup = -> { call.start_with?("add") ? filter.clear : filter.merge(keys) }
  Bench.best(2, setup) { rounds.times { filter.public_send(call, keys, &block) } } * 1e9 / rounds / keys.size
end

[10, 1_000_000].each do |count|
  array = [*0...count]
  inputs = { "an Array" => [array], "a Range" => [0...count], "an Enumerator" => [array.each],
             "a block" => [array, proc { _1 }] }
  cases = CALLS.product(inputs.keys)
  columns = KINDS.to_a.product(%i[new open]).to_h do |(kind, options), way|
    FileUtils.rm_f(PATH)
    filter = kind.public_send(way, *(PATH if way == :open), capacity: count * 2, error_rate: ERROR_RATE, **options)
    times = cases.map { |call, input| time(filter, call, inputs[input]) }
    ["#{kind.name[/\w+\z/]}.#{way}", times].tap { filter.close }
  end
  Bench.table("ns a key, with #{Bench.figure(count)} Integers in a call, at #{ERROR_RATE}", ["Call", *columns.keys],
              cases.map { |call, input| "#{call} of #{input}" }.zip(*columns.values))
end
FileUtils.rm_f(PATH)
