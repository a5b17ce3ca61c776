# frozen_string_literal: true

# BloomFilter::Redis against bare commands, on a server of its own on loopback.

require_relative "support"
require_relative "../spec/support/redis_server"
require "sbloomfilter"

SINGLES = 5_000
BATCHED = 100_000

RedisServer.with("--slowlog-log-slower-than", "200", "--slowlog-max-len", "100000") do |server|
  client = Redis.new(url: server.url)
  filter = BloomFilter::Redis.new(client, "bench", capacity: 1_000_000)
  keys = Bench.urls(BATCHED)
  few = keys.first(SINGLES)
  random = Random.new(1)
  # The baseline's offsets are worked out off the clock.
  commands = few.map { [:bitfield, "bits", *Array.new(7) { [:set, :u1, random.rand(9_585_059), 1] }.flatten] }
  client.set("key", "value")

  work = {
    "GET" => [SINGLES, -> { few.each { client.get("key") } }],
    "BITFIELD for one key" => [SINGLES, -> { commands.each { |command| client.call(*command) } }],
    "add?" => [SINGLES, -> { few.each { |key| filter.add?(key) } }],
    "include?" => [SINGLES, -> { few.each { |key| filter.include?(key) } }],
    "add_all" => [BATCHED, -> { filter.add_all(keys) }],
    "select_included" => [BATCHED, -> { filter.select_included(keys) }]
  }
  rounds = Array.new(9) { work.values.map { |count, job| Bench.best(1, -> { filter.clear }) { job.call } / count } }
  # The median: a round in which both processes share a core is several times faster than the rest.
  times = work.keys.zip(rounds.transpose.map { |all| all.sort[all.size / 2] }).to_h

  rows = times.map do |name, time|
    [name, time * 1e6, Bench.ratio(time / times["GET"]), Bench.ratio(times["BITFIELD for one key"] / time)]
  end
  Bench.table("Redis #{client.info["redis_version"]} through redis-rb #{Redis::VERSION}, 1M keys at 1%",
              ["Call", "µs a key", "Time over GET", "Speed over BITFIELD"], rows)
  held = client.slowlog(:get, 100_000).select { |entry| entry[3].first.start_with?("eval") }.map { _1[2] / 1e3 }.sort
  puts "\nA batch call holds the server for #{Bench.figure(held[held.size / 2])} ms at the median, " \
       "and #{Bench.figure(held[held.size * 99 / 100])} ms at the 99th percentile."
end
