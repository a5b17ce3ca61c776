# frozen_string_literal: true

require "connection_pool"
require_relative "support/faulty_redis"
require_relative "support/redis_context"

RSpec.describe BloomFilter::Redis, "during a rebuild" do
  include_context "with a Redis server"

  let!(:filter) { described_class::Counting.new(client, "seen", capacity: 1000, error_rate: 1e-9) << "warm" }

  def attach(through = Redis.new(url: @server.url)) = described_class.new(through, "seen")

  # Starts add?("k"), and pauses it after its trial (1), or its add to the replacement (2) or the old filter (3).
  # Returns a callable that lets it finish, and tells whether it won.
  def paused_add(writes)
    left = nil
    through = FaultyRedis.connect(url: @server.url) do |*, deliver|
      deliver.call.tap { Fiber.yield if left && (left -= 1).zero? }
    end
    racer = attach(through)
    left = writes
    fiber = Fiber.new { !racer.add?("k").nil? }.tap(&:resume)
    -> { fiber.resume }
  end

  it "keeps the larger capacity of a rebuild that an opener has waited for" do
    opener = nil
    filter.rebuild(capacity: 9000) do
      opener = Thread.new do
        described_class::Counting.new(Redis.new(url: @server.url), "seen", capacity: 2000, error_rate: 1e-10,
                                                                           populate: proc {})
      end
      sleep(0.1).then { nil }
    end
    expect(opener.value).to have_attributes(capacity: 9000, error_rate: 1e-10)
  end

  { 1 => [], 2 => %w[k], 3 => %w[k] }.each do |writes, added|
    it "hands a timeout after write #{writes} just the keys that add_new has put into the new filter" do
      left = nil
      racer = attach(FaultyRedis.connect(url: @server.url) do |*, deliver|
        deliver.call.tap { raise Timeout::Error if left && (left -= 1).zero? }
      end)
      error = nil
      filter.rebuild do
        racer << "known"
        left = writes
        (error = outcome { racer.add_new(%w[k]) }) && nil
      end
      expect(error).to be_a(Timeout::Error).and have_attributes(new_keys: added)
      expect(filter.select_included(%w[k])).to eq added
    end
  end

  describe "a key that add? calls new" do
    [1, 2].repeated_permutation(3).to_a.product([true, false]) do |pauses, in_time|
      it "is counted once among racers that pause at #{pauses}, and wake #{in_time ? "before" : "after"} the switch" do
        racers = wins = nil
        filter.rebuild do
          racers = pauses.map { paused_add(_1) }
          wins = racers.reverse.map(&:call) if in_time
          nil
        end
        expect([(wins || racers.map(&:call)).count(true), filter.count("k")]).to eq [1, 1]
      end
    end

    it "is counted once, however often a batch repeats it" do
      filter.rebuild { expect(filter.add_new(%w[k] * 20)).to eq %w[k] }
      expect(filter.count("k")).to be 1
    end

    it "is counted if it was deleted after its trial" do
      filter << "k"
      filter.rebuild do |fresh|
        fresh << "k"
        racer = paused_add(1)
        filter.delete("k")
        expect(racer.call).to be true
      end
      expect(filter.count("k")).to be 2
    end
  end

  describe "an add that is paused until the next rebuild has ended" do
    def rebuild_again = filter.rebuild { |fresh| fresh.merge(filter.select_included(%w[k])) }

    it "wins if it was first" do
      racers = nil
      filter.rebuild { |fresh| (racers = [paused_add(2), paused_add(2)]) && fresh }
      rebuild_again
      expect([filter.add?("k"), *racers.reverse.map(&:call)]).to eq [nil, false, true]
    end

    it "loses to a racer that the old filter has answered" do
      racer = nil
      filter.rebuild { (racer = paused_add(2)) && expect(filter.add?("k")).to(be(filter)) }
      expect(rebuild_again && racer.call).to be false
      expect([filter.destroy, client.dbsize]).to eq [nil, 0]
    end

    it "is the only winner if that racer is paused too" do
      racers = nil
      filter.rebuild { |fresh| (racers = [paused_add(2), paused_add(3)]) && fresh }
      expect(rebuild_again && racers.map(&:call)).to eq [true, false]
    end

    it "raises if its rebuild may have been given up" do
      racer = nil
      filter.rebuild { break racer = paused_add(2) }
      expect(filter.add?("k")).to be filter
      2.times { rebuild_again }
      expect(&racer).to raise_error(BloomFilter::Error, /nothing can tell/)
    end
  end

  describe "the rebuilder's lease" do
    def heartbeat = @server.call(:getrange, "sbloomfilter:seen:0", 40, 47)

    def await_renewal = heartbeat.then do |before|
                          RedisServer.wait_until do
                            yield.then do
                              heartbeat != before
                            end
                          end || true
                        end

    before { stub_const("#{described_class}::Lease::RENEWALS_PER_LEASE", 500) }

    it "is renewed while the block keeps a pool's only connection" do
      pool = ConnectionPool.new(size: 1) { client }
      attach(pool).rebuild { pool.with { expect(await_renewal { nil }).to be true } }
    end

    it "is renewed by no thread on the caller's connection, which is closed by none" do
      watched = FaultyRedis.connect(url: @server.url)
      connections = -> { client.call(:client, :list).scan(/\bid=\d+/) }
      rebuilder = attach(watched)
      before = connections.call
      rebuilder.rebuild { await_renewal { nil } }
      RedisServer.wait_until { (connections.call - before).empty? }
      expect(watched.shared).to be_nil
    end

    it "is renewed while its shards are being made" do
      made = 0
      slow = FaultyRedis.connect(url: @server.url) do |_, command, deliver|
        made += 1 if made < 2 && command.any? { _1.to_s.end_with?("}:2") } && await_renewal { nil }
        deliver.call
      end
      attach(slow).rebuild(capacity: 300_000) { break }
      expect(made).to be 2
    end

    it "is renewed in the database that the client has selected" do
      client.select(2)
      described_class.new(client, "seen", capacity: 9).rebuild do
        RedisServer.wait_until { client.getrange("sbloomfilter:seen:0", 40, 47) != "\0" * 8 }
      end
      expect(heartbeat).to eq "\0" * 8
    end

    it "is renewed by the block's own calls, if the client cannot be copied" do
      wrapper = Struct.new(:redis) do
        def with = yield(self)
        def call(...) = redis.call(...)
        def pipelined(&) = redis.pipelined(&)
      end
      attach(wrapper.new(client)).rebuild { |fresh| expect(await_renewal { fresh << "a" }).to be true }
    end

    it "keeps a filter that is being populated from expiring" do
      stub_const("#{described_class}::Lease::POPULATING_LIFE", 4000)
      expiry = -> { client.call(:pexpiretime, "sbloomfilter:{new:0}:1") }
      populate = lambda do |fresh|
        fresh << "a"
        expiry.call.then { |first| RedisServer.wait_until { expiry.call > first } }
      end
      expect(described_class.new(client, "new", capacity: 9, populate:).include?("a")).to be true
    end
  end

  it "puts the first add after a rebuilder's death into the present period" do
    stub_const("#{described_class}::Store::LEASE_TIMEOUT", 100)
    expiring = described_class::Expiring.new(client, "expiring", capacity: 100, window: 1e9)
    outcome(&in_child { described_class.new(Redis.new(url: @server.url), "expiring").rebuild { exit!(0) } })
    sleep 0.11
    remote = BloomFilter.const_get(:Native)::Remote
    expiring.instance_variable_get(:@store).update do |manifest|
      { current: manifest.current.migrated([remote.shifted(manifest.current.config, 2e9), [0, 1, 2]]) }
    end
    expect(expiring.add("a").include?("a")).to be true
  end

  it "raises if populate: opens the filter that it is filling" do
    { "new" => described_class, "seen" => described_class::Counting }.each do |name, kind|
      open = -> { kind.new(client, name, capacity: 5000, populate: ->(_) { open.call }) }
      expect { Timeout.timeout(20) { open.call } }.to raise_error(IOError, /this thread is filling/)
    end
  end
end
