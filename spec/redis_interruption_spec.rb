# frozen_string_literal: true

require_relative "support/redis_server"

RSpec.describe BloomFilter::Redis, "when a process stops in the middle" do
  before(:context) { @server = RedisServer.new }
  after(:context) { @server.stop }
  before { stub_const("#{described_class}::Creation::PATIENCE", 0.03) }

  let(:client) { Redis.new(url: @server.url) }
  let(:random) { Random.new(RSpec.configuration.seed) }
  # Three shards.
  let(:size) { { capacity: 1_000_000, error_rate: 1e-9 } }
  let(:local) { BloomFilter.new(**size).tap { |filter| filter.add_all(keys(300)) } }

  def connect(through = client) = described_class.new(through, "seen", **size)

  def attach(through = client) = described_class.new(through, "seen")

  # A client that yields just before and just after each command. The server runs each one whole.
  def watched(&watcher)
    Redis.new(url: @server.url).tap do |redis|
      redis.define_singleton_method(:call) do |*command|
        watcher.call
        super(*command, &nil).tap { watcher.call }
      end
    end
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
    # Most of a creation's first commands only look.
    (1..points).to_a.last(32).sample(12, random:).each do |point|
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

  describe "of creating" do
    it "leaves only keys that expire, or a claim through which the next client deletes them" do
      interrupt(:KILL, method(:connect)) do
        lasting = client.keys.select { |key| client.ttl(key) == -1 }
        expect(lasting).to be_empty.or include("sbloomfilter:seen:0")
        described_class.destroy(client, "seen")
        expect(client.keys).to be_empty
      end
    end

    it "leaves only keys that expire, if the filter has a ttl" do
      interrupt(:KILL, ->(redis) { described_class.new(redis, "seen", ttl: 100, **size) }) do
        expect(client.keys.map { |key| client.ttl(key) }).to all be_positive
      end
    end

    it "lets the next client create it, even when the claim has expired before the drafts" do
      interrupt(:KILL, method(:connect)) do
        client.del("sbloomfilter:seen:0") if client.ttl("sbloomfilter:seen:0").positive? && random.rand(2).zero?
        expect(connect.add_all(keys(300))).to eq 300
        expect(client.keys.map { |key| client.ttl(key) }).to eq [-1] * 3
      end
    end

    it "wakes from a pause, and attaches to its successor's filter" do
      interrupt(:STOP, ->(redis) { connect(redis) << "sleeper" }) do |pid|
        successor = connect.tap { |filter| filter.add_all(keys(300)) }
        expect(wake(pid)).to be_success
        expect([successor.include?("sleeper"), found_in(successor), client.dbsize]).to eq [true, keys(300), 3]
      end
    end

    it "wakes from a pause after a destroy, and leaves a whole filter or none" do
      interrupt(:STOP, method(:connect)) do |pid|
        described_class.destroy(client, "seen")
        expect(wake(pid)).to be_success
        expect([client.dbsize, connect.add_all(keys(300))]).to eq([0, 300]).or eq([3, 300])
      end
    end

    it "cleans up after a signal's exception, which is no StandardError" do
      interrupt(:HUP, method(:connect)) do
        expect(client.dbsize).to be <= 1 unless outcome { attach.empty? } == true
        expect(connect.add_all(keys(300))).to eq 300
      end
    end
  end

  it "of uploading, shows all of the filter or none" do
    interrupt(:KILL, ->(redis) { described_class.upload(redis, "seen", local) }) do
      expect(outcome { attach.select_included(keys(300)) }).to eq(keys(300)).or be_a(BloomFilter::MissingError)
      expect(connect.select_included(keys(300))).to eq(keys(300)).or be_empty
    end
  end

  it "of adding, has added each key whole or not at all" do
    interrupt(:KILL, ->(redis) { attach(redis).add_all(keys(300)) }, setup: -> { connect }) do
      added = attach.select_included(keys(300))
      expect(attach.to_local == BloomFilter.new(**size).tap { |filter| filter.add_all(added) }).to be true
    end
  end

  it "of clearing, has forgotten each key whole or not at all" do
    interrupt(:KILL, ->(redis) { attach(redis).clear }, setup: -> { connect.add_all(keys(300)) }) do
      left = attach.select_included(keys(300))
      expect(attach.to_local == BloomFilter.new(**size).tap { |filter| filter.add_all(left) }).to be true
    end
  end

  describe "of destroying" do
    let(:destroy) { ->(redis) { described_class.destroy(redis, "seen") } }
    let(:setup) { -> { connect.add_all(keys(300)) } }

    it "leaves the next creator the whole filter or a free name" do
      interrupt(:KILL, destroy, setup:) do
        expect([connect.select_included(keys(300)), client.dbsize]).to eq([keys(300), 3]).or eq([[], 3])
      end
    end

    it "wakes from a pause, and spares a filter that was made meanwhile" do
      interrupt(:STOP, destroy, setup:) do |pid|
        successor = connect
        fresh = successor.add_all(keys(300)).positive?
        expect(wake(pid)).to be_success
        expect([found_in(successor), client.dbsize]).to eq(fresh ? [keys(300), 3] : [[], 0])
      end
    end
  end
end
