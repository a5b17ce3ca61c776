# frozen_string_literal: true

require_relative "support/redis_server"

RSpec.describe BloomFilter::Redis, "when a process stops in the middle" do
  before(:context) { @server = RedisServer.new }
  after(:context) { @server.stop }
  before { @server.call(:flushall) }
  before { stub_const("#{described_class}::Store::PATIENCE", 200) }

  let(:client) { Redis.new(url: @server.url) }
  let(:random) { Random.new(RSpec.configuration.seed) }
  # Three shards and a root.
  let(:size) { { capacity: 1_000_000, error_rate: 1e-9 } }
  let(:local) { BloomFilter.new(**size).tap { |filter| filter.add_all(keys(300)) } }

  def connect(through = client) = described_class.new(through, "seen", **size)

  def attach(through = client) = described_class.new(through, "seen")

  # A client that yields just before and just after each command. The server runs each one whole.
  def watched(&watcher)
    Redis.new(url: @server.url).tap do |redis|
      redis.define_singleton_method(:pipelined) { nil }
      redis.define_singleton_method(:call) do |*command|
        next super(*command, &nil) unless Thread.current == Thread.main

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
    (1..points).to_a.last(90).sample(ENV.key?("SLOW") ? 20 : 3, random:).each do |point|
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
    it "leaves what the next client finishes" do
      interrupt(:KILL, method(:connect)) do
        expect([connect.add_all(keys(300)), lasting_keys.size, client.dbsize]).to eq [300, 4, 4]
      end
    end

    it "leaves only keys that expire, if the filter has a ttl" do
      interrupt(:KILL, ->(redis) { described_class.new(redis, "seen", ttl: 100, **size) }) do
        expect(lasting_keys).to be_empty
      end
    end

    it "wakes from a pause, and attaches to the filter that another has finished" do
      interrupt(:STOP, ->(redis) { connect(redis) << "sleeper" }) do |pid|
        successor = connect.tap { |filter| filter.add_all(keys(300)) }
        expect(wake(pid)).to be_success
        expect([successor.include?("sleeper"), found_in(successor), client.dbsize]).to eq [true, keys(300), 4]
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

  describe "of populating" do
    def populated(redis) = described_class.new(redis, "seen", **size, populate: -> { _1.add_all(keys(300)) })

    it "leaves only keys that expire" do
      in_child { described_class.new(client, "seen", **size, populate: ->(_) { exit!(0) }) }.then { outcome(&_1) }
      expect([client.dbsize, lasting_keys]).to eq [4, []]
    end

    it "lets the next client fill it" do
      interrupt(:KILL, method(:populated)) do
        expect([found_in(populated(client)), lasting_keys.size]).to eq [keys(300), 4]
      end
    end
  end

  describe "of rebuilding" do
    let(:rebuild) { ->(redis) { attach(redis).rebuild { |fresh| fresh.add_all(keys(300)) } } }
    let(:setup) { -> { connect.add_all(keys(300)) } }

    def rebuild_when_free(filter)
      RedisServer.wait_until { outcome { filter.rebuild { |fresh| fresh.merge(keys(300)) << "later" } } == filter }
    end

    it "loses no key, and leaves none behind once another rebuild has had its turn" do
      interrupt(:KILL, rebuild, setup:) do
        expect(found_in(attach)).to eq keys(300)
        rebuild_when_free(attach)
        expect([found_in(attach), lasting_keys.size]).to eq [keys(300), 4]
      end
    end

    it "wakes from a pause, and harms no one" do
      interrupt(:STOP, rebuild, setup:) do |pid|
        rebuild_when_free(attach)
        wake(pid)
        expect([found_in(attach), lasting_keys.size]).to eq [keys(300), 4]
      end
    end
  end

  it "of growing, leaves a filter that has every key and goes on growing" do
    setup = -> { described_class::Scalable.new(client, "seen", capacity: 100).add_all(keys(90)) }
    interrupt(:STOP, ->(redis) { attach(redis).add_all(keys(300)) }, setup:) do |pid|
      attach.add_all(1..5000)
      expect(wake(pid)).to be_success
      expect([found_in(attach), attach.reject_included(1..5000)]).to eq [keys(300), []]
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

  it "of clearing, has forgotten every key or none" do
    interrupt(:KILL, ->(redis) { attach(redis).clear }, setup: -> { connect.add_all(keys(300)) }) do
      expect([attach.select_included(keys(300)), client.dbsize]).to eq([keys(300), 4]).or eq([[], 4])
    end
  end

  describe "of destroying" do
    let(:destroy) { ->(redis) { described_class.destroy(redis, "seen") } }
    let(:setup) { -> { connect.add_all(keys(300)) } }

    it "leaves the next creator the whole filter or a free name" do
      interrupt(:KILL, destroy, setup:) do
        expect([connect.select_included(keys(300)), client.dbsize]).to eq([keys(300), 4]).or eq([[], 4])
      end
    end

    it "wakes from a pause, and spares a filter that was made meanwhile" do
      interrupt(:STOP, destroy, setup:) do |pid|
        successor = connect
        fresh = successor.add_all(keys(300)).positive?
        expect(wake(pid)).to be_success
        expect([found_in(successor), client.dbsize]).to eq(fresh ? [keys(300), 4] : [[], 0])
      end
    end
  end
end
