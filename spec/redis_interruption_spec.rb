# frozen_string_literal: true

require_relative "support/faulty_redis"
require_relative "support/redis_context"

# What spec/soak/redis_failure_spec.rb does not ask of every operation.
RSpec.describe BloomFilter::Redis, "when a process stops in the middle" do
  include_context "with a Redis server"

  let(:random) { Random.new(RSpec.configuration.seed) }
  # Three shards and a root.
  let(:size) { { capacity: 1_000_000, error_rate: 1e-9 } }

  def connect(through = client) = described_class.new(through, "seen", **size)

  def attach(through = client) = described_class.new(through, "seen")

  # A client that yields just before and just after each command. The server runs each one whole.
  def watched(&watcher)
    FaultyRedis.connect(url: @server.url) { |_, _, deliver| watcher.call.then { deliver.call }.tap { watcher.call } }
  end

  # Sets the server up, and runs the operation in a child that sends itself the signal at a point
  # between its commands. Then yields the child's pid. It does so for several points.
  def interrupt(signal, operation, setup: -> {})
    points = 0
    2.times do
      reset(setup)
      points = 0
      operation.call(watched { points += 1 })
    end
    (1..points).to_a.sample(ENV.key?("SLOW") ? 20 : 3, random:).each do |point|
      reset(setup)
      pid = start(operation, signal, point)
      aggregate_failures("#{signal} at point #{point}") { yield pid }
    end
  end

  def reset(setup) = client.flushall && setup.call

  def start(operation, signal, point)
    pid = fork do
      operation.call(watched { Process.kill(signal, Process.pid) && sleep(0.001) if (point -= 1).zero? })
      exit!(0)
    ensure
      exit!(1)
    end
    Process.wait(pid, Process::WUNTRACED)
    pid
  end

  def wake(pid) = Process.kill(:CONT, pid) && Process.wait2(pid).last

  def found_in(filter) = keys(300).select { |key| outcome { filter.include?(key) } == true }

  def lasting_keys = client.keys.select { |key| client.ttl(key) == -1 }

  describe "of creating" do
    it "leaves only keys that expire, if the filter has a ttl" do
      interrupt(:KILL, ->(redis) { described_class.new(redis, "seen", ttl: 100, **size) }) do
        expect(lasting_keys).to be_empty
      end
    end

    it "wakes from a pause after a destroy, and leaves a whole filter or none" do
      interrupt(:STOP, method(:connect)) do |pid|
        described_class.destroy(client, "seen")
        expect(wake(pid)).to be_success
        expect([lasting_keys.size, connect.add_all(keys(300))]).to eq([0, 300]).or eq([4, 300])
      end
    end
  end

  it "of populating, leaves only keys that expire" do
    in_child { described_class.new(client, "seen", **size, populate: ->(_) { exit!(0) }) }.then { outcome(&_1) }
    expect([client.dbsize, lasting_keys]).to eq [4, []]
  end

  it "of adding, has added each key whole or not at all" do
    interrupt(:KILL, ->(redis) { attach(redis).add_all(keys(300)) }, setup: -> { connect }) do
      added = attach.select_included(keys(300))
      expect(attach.to_local == BloomFilter.new(**size).tap { |filter| filter.add_all(added) }).to be true
    end
  end

  it "of destroying, wakes from a pause, and spares a filter that was made meanwhile" do
    setup = -> { connect.add_all(keys(300)) }
    interrupt(:STOP, ->(redis) { described_class.destroy(redis, "seen") }, setup:) do |pid|
      replacement = connect
      fresh = replacement.add_all(keys(300)).positive?
      expect(wake(pid)).to be_success
      expect([found_in(replacement), client.dbsize]).to eq(fresh ? [keys(300), 4] : [[], 0])
    end
  end
end
