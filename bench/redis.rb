# frozen_string_literal: true

# BloomFilter::Redis against RedisBloom, through one client, on a server of its own on loopback.
#
#   REDISBLOOM=path/to/redisbloom.so ruby bench/redis.rb [CAPACITY] [KIND...]
#
# Without REDISBLOOM, and without a server that has the module, the peer is skipped. ERROR_RATE is 0.01
# unless it is set.

require_relative "support"
require_relative "../spec/support/redis_server"
require "sbloomfilter"

CAPACITY = Integer(Float(ARGV.fetch(0, 1e6)))
KINDS = ARGV.size > 1 ? ARGV.drop(1) : %w[Fixed Scalable Counting Expiring]
ERROR_RATE = Float(ENV.fetch("ERROR_RATE", 0.01))
ROUNDS = Integer(ENV.fetch("ROUNDS", 3))
# Each round's keys: for single calls, for calls of up to 1,000, and for one call. The peer's cost a key
# is the same for any number of calls, so it does a part of the last.
SINGLES = 2000
THOUSANDS = 50_000
BULK = 1_000_000

# RedisBloom, with our filters' names for its calls.
class Peer
  def initialize(client)
    @client = client
    client.call("BF.RESERVE", "peer", ERROR_RATE, CAPACITY, "NONSCALING")
    # Its memory is untouched until this.
    (0...[CAPACITY / 2000, 1].max).each_slice(1000) { |keys| client.call("BF.MADD", "peer", *keys) }
  end

  def include?(key) = @client.call("BF.EXISTS", "peer", key)
  def add?(key) = @client.call("BF.ADD", "peer", key)
  def add_all(keys) = keys.each_slice(1000) { |slice| @client.call("BF.MADD", "peer", *slice) }
  def select_included(keys) = keys.each_slice(1000) { |slice| @client.call("BF.MEXISTS", "peer", *slice) }
  alias add_new add_all
  def destroy = @client.del("peer")
end

def make(kind, client)
  return Peer.new(client) if kind == "RedisBloom"

  type = kind == "Fixed" ? BloomFilter::Redis : BloomFilter::Redis.const_get(kind)
  window = kind == "Expiring" ? { window: 86_400 } : {}
  type.new(client, "bench", capacity: CAPACITY, error_rate: ERROR_RATE, **window)
end

# The microseconds a key: in all, and of the server's CPU.
def timed(client, count, &)
  cpu = -> { client.info("cpu").values_at("used_cpu_sys", "used_cpu_user").sum(&:to_f) }
  before = cpu.call
  [Bench.seconds(&), cpu.call - before].map { |seconds| seconds * 1e6 / count }
end

sliced = lambda do |method|
  [10, 100, 1000].to_h do |size|
    job = ->(filter, keys) { keys.each_slice(size) { |slice| filter.public_send(method, slice) } }
    ["#{method}, #{Bench.figure(size)} a call", [[size * 1000, THOUSANDS].min, job]]
  end
end
# Each job has its number of keys. An add starts on an empty filter, and a query follows it.
JOBS = {
  "add?" => [SINGLES, ->(filter, keys) { keys.each { |key| filter.add?(key) } }],
  "include?" => [SINGLES, ->(filter, keys) { keys.each { |key| filter.include?(key) } }],
  **sliced.call(:add_new),
  "add_new, 1M" => [BULK, :add_new.to_proc],
  "add_all, 1M" => [BULK, :add_all.to_proc],
  "add_lines, 1M" => [BULK, ->(it, keys) { it.is_a?(Peer) ? it.add_all(keys) : it.add_lines(Bench.url_file(BULK)) }],
  **sliced.call(:select_included),
  "select_included, 1M" => [BULK, :select_included.to_proc]
}.freeze

def round(kind, client, keys, probes)
  filter = nil
  JOBS.to_h do |name, (count, job)|
    adds = name.start_with?("add")
    filter = make(kind, client.tap { filter&.destroy }) if adds
    some = (adds ? keys : probes).first(kind == "RedisBloom" ? [count, 2 * THOUSANDS].min : count)
    [name, timed(client, some.size) { job.call(filter, some) }]
  end
ensure
  filter&.destroy
end

loading = ENV.key?("REDISBLOOM") ? ["--loadmodule", ENV.fetch("REDISBLOOM")] : []
RedisServer.with("--slowlog-log-slower-than", "500", "--slowlog-max-len", "100000", *loading) do |server|
  client = Redis.new(url: server.url)
  has_peer = !client.call(:command, :info, "BF.ADD").first.nil?
  puts "RedisBloom: skipped, as the server lacks it." unless has_peer
  kinds = [*("RedisBloom" if has_peer), *KINDS]
  keys = Bench.urls(BULK)
  probes = Bench.probes(BULK)
  rounds = Array.new(ROUNDS) { kinds.map { |kind| round(kind, client, keys, probes) } }.transpose

  rows = rounds.dig(0, 0).keys.map do |work|
    # The median: a round in which both processes share a core is several times faster than the rest.
    times = rounds.map { |all| all.map { _1[work] }.sort[all.size / 2] }
    [work, *times.map { |total, cpu| "#{Bench.figure(total)} (#{Bench.figure(cpu)})" },
     has_peer ? Bench.ratio(times.dig(0, 0) / times.dig(1, 0)) : "skipped"]
  end
  Bench.table("µs a key (server CPU) at a capacity of #{Bench.figure(CAPACITY)} and #{ERROR_RATE}, on Redis " \
              "#{client.info["redis_version"]} through redis-rb #{Redis::VERSION}",
              ["Work", *kinds, "#{KINDS.first}'s speed over RedisBloom"], rows)
  held = client.slowlog(:get, 100_000).select { _1[3].first.match?(/\A(eval|getrange)/) }.map { _1[2] / 1e3 }.sort
  puts "\nOf our calls over 0.5 ms, the median holds the server for #{Bench.figure(held[held.size / 2])} ms, " \
       "and the 99th percentile for #{Bench.figure(held[held.size * 99 / 100])} ms."
end
