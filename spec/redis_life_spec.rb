# frozen_string_literal: true

require_relative "support/golden"
require_relative "support/redis_context"

RSpec.describe BloomFilter::Redis, "over a long life" do
  include_context "with a Redis server"

  def connect(name = "seen", **options) = described_class.new(Redis.new(url: @server.url), name, **options)

  describe "as it expires" do
    def expiring(**options) = described_class::Expiring.new(client, "seen", capacity: 500, error_rate: 1e-6, **options)

    # To the filter, this is as if the server's clock had moved on by half a window of 1e9 seconds.
    def pass_a_period(filter)
      remote = BloomFilter.const_get(:Native)::Remote
      filter.instance_variable_get(:@store).migrate do |config|
        [remote.shifted(config, 5e8), [*0...remote.tables(config).size]]
      end
    end

    { "one by one" => ->(filter, all) { all.select { filter.add?(_1) } },
      "in a batch" => ->(filter, all) { filter.add_new(all) } }.to_a.product([true, false]) do |(way, add), renew|
      it "keeps keys that are added #{way} for two more periods, with renew: #{renew}" do
        filter = expiring(window: 1e9, renew:, on_full: :grow)
        other = connect
        wins = Array.new(4) do |period|
          add.call(other, [*keys(100), *keys(900, "#{period}-")]).grep(/key/).size.tap { pass_a_period(filter) }
        end
        expect(wins).to eq [100, 0, 0, renew ? 0 : 100]
        expect((0..3).map { other.select_included(keys(900, "#{_1}-")).size }).to eq [0, 0, 900, 900]
        expect([other.size, other.to_local.select_included(%w[1-1 2-1])]).to match [be_within(40).of(1900), %w[2-1]]
      end
    end

    it "gives a burst's memory back" do
      filter = expiring(window: 1e9, on_full: :grow)
      before = filter.bytesize
      filter.add_all(1..20_000)
      expect(client.dbsize).to be > 4
      3.times { pass_a_period(filter) }
      expect([filter.bytesize, client.dbsize, filter.empty?]).to eq [before, 4, true]
    end

    it "goes by the server's clock, for every sort of call" do
      allow(Time).to receive(:now).and_return(Time.at(0))
      expiring(window: 0.2).add_all(keys(100))
      filters = Array.new(4) { connect }
      sleep 0.31
      expect([filters[0].include?("key1"), filters[1].select_included(keys(100)), filters[2].add?("key1"),
              filters[3].add_all(keys(100) - %w[key1])]).to eq [false, [], filters[2], 99]
    end

    it "keeps the ages of keys that come from a machine whose clock is wrong" do
      local = BloomFilter::Expiring.new(capacity: 9, window: 3600) << "a"
      behind = BloomFilter.const_get(:Native)::Remote.shifted(BloomFilter.const_get(:Native).config(local), 86_400)
      allow(BloomFilter.const_get(:Native)::Config).to receive(:parse).and_wrap_original do |parse, bytes|
        bytes.size > 256 ? behind : parse.call(bytes)
      end
      allow(Time).to receive(:now).and_return(Time.now - 86_400)
      expect(described_class.upload(client, "seen", local).include?("a")).to be true
    end

    it "never takes a lost table for an expired one" do
      filter = expiring(window: 1e9) << "a"
      table = client.keys("*}*").find { |key| client.getrange(key, 160, 163) != "\0\0\0\0" }
      pass_a_period(filter)
      client.del(table)
      [-> { filter.include?("a") }, -> { filter.add?("a") }, -> { filter.add_new(keys(200)) }].each do |call|
        expect(&call).to raise_error(BloomFilter::MissingError)
      end
      2.times { pass_a_period(filter) }
      expect(filter.add?("a")).to be filter
    end
  end

  describe "as it is rebuilt" do
    it "is populated once, before anyone can use it" do
      results = race(3) do
        runs = 0
        filter = connect(capacity: 1000, populate: ->(fresh) { sleep(0.05).then { runs += fresh.add_all(keys(900)) } })
        [filter.select_included(keys(900)).size, runs.positive?]
      end
      expect(results).to match_array [[900, true], [900, false], [900, false]]
    end

    it "is rebuilt by populate: if it keeps less than is asked, and other objects follow" do
      old = connect(capacity: 100, ttl: 100) << "old"
      connect(capacity: 5000, populate: ->(fresh) { fresh << "new" })
      expect([old.select_included(%w[old new]), old.capacity]).to eq [%w[new], 5000]
      expect(client.keys.map { client.ttl(_1) }).to all be_between(1, 100)
    end

    it "stays alive through a block that takes longer than the others' patience" do
      stub_const("#{described_class}::Store::LEASE_TIMEOUT", 500)
      filter = connect(capacity: 100)
      filter.rebuild { 7.times { |round| sleep(0.1) && connect.add(round) } }
      expect(filter.select_included(0..9)).to eq [*0..6]
    end

    it "keeps a key that the old filter refuses out of the new one" do
      filter = connect(capacity: 100, error_rate: 1e-6)
      added = nil
      filter.rebuild(capacity: 9000) { (added = outcome { connect.add_new(keys(900)) }.new_keys) && nil }
      expect([added.size, filter.select_included(keys(900))]).to match [be_between(100, 200), added]
    end

    it "stays as it was if the keys that are added meanwhile overfill the new filter" do
      filter = connect(capacity: 9000, error_rate: 1e-6)
      expect { filter.rebuild(capacity: 10) { filter.add_all(keys(900)) } }.to raise_error(BloomFilter::FullError)
      expect([filter.capacity, filter.superset?(keys(900))]).to eq [9000, true]
    end
  end

  describe "when the server loses its last writes" do
    let!(:filter) { connect(capacity: 100, error_rate: 1e-6, on_full: :grow) << "saved" }

    # The keys that match go back to what they were before the block.
    def losing(pattern)
      saved = client.keys(pattern).to_h { [_1, client.get(_1)] }
      yield
      client.del(client.keys(pattern))
      client.mapped_mset(saved)
      # Epochs count milliseconds, and no real failover is quicker than that.
      sleep 0.01
    end

    it "follows a change that takes the place of a lost one" do
      losing("*") { filter.add_all(1..150) }
      connect.add_all(1..150)
      expect(filter.include?("saved")).to be true
    end

    it "does not take a later growth for a change that was lost" do
      losing("*") { filter.on_full = :continue }
      connect.add_all(1..150)
      expect(filter.reject_included(1..150)).to be_empty
    end

    { "a shard" => "*}*", "the root" => "*seen:0" }.each do |what, pattern|
      it "repairs the filter if #{what} has missed the last change" do
        losing(pattern) { filter.on_full = :raise }
        expect([connect.add?("saved"), filter.add?("new"), connect.include?("new")]).to eq [nil, filter, true]
      end
    end
  end

  describe "from format 1" do
    let(:local) { BloomFilter.load(Golden.path("one-line")) }
    let(:stored) { File.binread("#{Golden::DIRECTORY}/one-line.redis") }
    let!(:filter) { client.set("sbloomfilter:seen:0", stored, ex: 100) && connect }

    def in_format1? = client.getrange("sbloomfilter:seen:0", 0, 159).b == stored[0, 160]

    after { expect(client.keys.map { client.ttl(_1) }).to all be_between(1, 100) }

    it "is whole, and stays in that format while only keys are added" do
      added = [%w[x y x], keys(40), keys(3000)].map { filter.add_new(_1) == local.add_new(_1) }
      expect([added, filter.to_local, in_format1?]).to eq [[true] * 3, local, true]
    end

    it "grows, and then is in format 2" do
      [connect, local].each { |one| one.tap { one.on_full = :grow }.add_all([*1..50_000]) }
      expect([filter.to_local, filter.superset?(Golden::KEYS), in_format1?]).to eq [local, true, false]
    end

    it "is rebuilt, cleared and destroyed" do
      connect.rebuild(capacity: 50) { filter.insert("during") }
      expect([filter.select_included(["during", Golden::KEYS.first]), in_format1?]).to eq [%w[during], false]
      connect.rebuild { _1 << "again" }
      expect([filter.include?("again"), client.strlen("sbloomfilter:seen:0")]).to eq [true, 8384]
      expect([filter.clear.empty?, filter.destroy, client.dbsize]).to eq [true, nil, 0]
    end

    it "takes over from a creator that has died" do
      stub_const("#{described_class}::Store::LEASE_TIMEOUT", 50)
      client.set("sbloomfilter:half:0", stored[0, 160].tap { _1.setbyte(5, 0) })
      expect(connect("half", capacity: 9, ttl: 100).add_new(%w[a a])).to eq %w[a]
    end
  end

  def restore(name, format)
    stored = JSON.parse(Zlib.gunzip(File.binread("#{__dir__}/fixtures/format-#{format}/#{name}.redis.json.gz")))
    stored.each { |key, bytes| client.set(key, bytes.unpack1("m0")) }
  end

  it "gives a filter of format 2 compact layers as it grows" do
    restore("grown", 2)
    local = BloomFilter.load(Golden.path("grown"))
    expect(connect("golden").add_new([*1..9000])).to eq local.add_new(1..9000)
    expect([connect("golden").to_local, client.keys("*}*").map { client.getrange(_1, 4, 4) }.uniq.sort])
      .to eq [local, ["\2", "\3"]]
  end

  %w[grown key-rules].product([2, 3]) do |name, format|
    it "opens the keys that format #{format} stored for the #{name} filter" do
      restore(name, format)
      expect(connect("golden")).to have_attributes(to_local: BloomFilter.load(Golden.path(name)))
      expect(connect("golden").add_new(Golden::KEYS)).to be_empty
    end
  end

  it "opens the keys that format 2 stored for an expiring filter" do
    restore("expiring", 2)
    expect([connect("golden").window, connect("golden").add_new(Golden::KEYS)]).to eq [1e11, []]
  end
end
