# frozen_string_literal: true

require "connection_pool"
require_relative "support/redis_context"

RSpec.describe BloomFilter::Redis do
  include_context "with a Redis server"

  let(:filter) { described_class.new(client, "seen", capacity: 10_000, error_rate: 1e-6) }
  let(:sharded) { described_class.new(client, "big", capacity: 5_000_000) }

  def connect(name, **options) = described_class.new(Redis.new(url: @server.url), name, **options)

  describe "through a pool" do
    let(:pool) { ConnectionPool.new { Redis.new(url: @server.url) } }

    def build(**options) = described_class.new(pool, "filter#{client.dbsize}", **options)

    it_behaves_like "any filter"

    it "does not swallow an error that follows the key that decides" do
      expect { filter.superset?([1, 2]) { _1 == 2 ? raise("from the block") : _1 } }.to raise_error("from the block")
    end

    it "serves many threads" do
      shared = build(capacity: 1000, error_rate: 1e-9)
      threads = Array.new(4) { Thread.new { keys(300).select { |key| shared.add?(key) } } }
      expect(threads.flat_map(&:value)).to match_array keys(300)
    end
  end

  it "is loaded on first use, and loads no client" do
    code = "p $LOADED_FEATURES.grep(%r{sbloomfilter/redis|/redis[.]rb}), BloomFilter::Redis, defined?(::Redis)"
    expect(script(code)).to eq "[]\nBloomFilter::Redis\nnil\n"
  end

  it "attaches to a filter that keeps the promise, and refuses any other" do
    filter << "a"
    expect(connect(:seen)).to have_attributes(capacity: 10_000, error_rate: 1e-6, approximate_count: 1)
    expect { described_class::Counting.new(client, "seen") }.to raise_error(BloomFilter::IncompatibleError, /kind/)
    [{ capacity: 10_001 }, { error_rate: 1e-7 }, { seed: 1 }, { trim: true }, { ttl: 5 }].each do |options|
      expect { connect("seen", **options) }.to raise_error(BloomFilter::IncompatibleError)
    end
    expect(connect(:seen, capacity: 9, on_full: :grow)).to have_attributes(capacity: 10_000, on_full: :grow)
    expect { connect("unknown") }.to raise_error(BloomFilter::MissingError)
    expect(filter.include?("a")).to be true
  end

  it "refuses bad arguments, foreign keys and newer formats" do
    expect { described_class.new("redis://", "a", capacity: 9) }.to raise_error(TypeError, /client/)
    expect { connect(nil) }.to raise_error(TypeError, /name/)
    expect { connect("a", capacity: 9, ttl: 0) }.to raise_error(ArgumentError, /ttl/)
    client.mset("sbloomfilter:foreign:0", "data", "sbloomfilter:{later:1}:1", "data")
    expect { connect("foreign", capacity: 9) }.to raise_error(BloomFilter::FormatError, /not a Bloom filter/)
    expect { connect("later", capacity: 5_000_000) }.to raise_error(BloomFilter::FormatError, /not a Bloom filter/)
    client.setrange("sbloomfilter:seen:0", 4, "\4") if filter
    expect { connect("seen") }.to raise_error(BloomFilter::FormatError, /version 4/)
  end

  it "has one filter and one winner for each key when processes race" do
    won = race(4) do |index|
      shared = connect("race", capacity: 3_000_000, error_rate: 1e-9)
      index.even? ? keys(2000).select { shared.add?(_1) } : shared.add_new(keys(2000))
    end
    expect(won.flatten).to match_array keys(2000)
  end

  it "works through a client that was inherited by fork" do
    filter << "parent"
    expect(race(3) { |index| !filter.add?(index).nil? }).to all be true
    expect(filter.add?("after")).to be filter
  end

  it "takes one round trip for a key of any kind, and never sends the key" do
    filters = [filter, described_class::Scalable.new(client, "grown", capacity: 9).merge(1..9000),
               described_class::Counting.new(client, "counting", capacity: 9),
               described_class::Expiring.new(client, "expiring", capacity: 9, window: 1e11)]
    filters.each { |one| one.add("warm").include?("warm") }
    client.config(:set, "slowlog-log-slower-than", 0, "slowlog-max-len", 9999)
    client.slowlog(:reset)
    filters.each { |one| one.add("secret").include?("secret") }
    sent = client.slowlog(:get, 9999).map { |entry| entry[3] }
    # What the scripts call on the server is in capitals.
    expect(sent.map(&:first).grep(/[a-z]/)).to eq [*["evalsha"] * 8, "slowlog"]
    expect(sent.join.b).not_to include "secret"
  ensure
    client.config(:set, "slowlog-log-slower-than", -1)
  end

  it "splits into small shards, and copies to a local filter and back" do
    local = BloomFilter.new(capacity: 1_000_000, error_rate: 1e-9)
    remote = described_class.new(client, "big", capacity: 1_000_000, error_rate: 1e-9)
    expect(remote.add_new(keys(5000) * 2)).to eq local.add_new(keys(5000))
    expect(client.keys.map { client.strlen(_1) }).to have_attributes(size: 4).and all(be <= 2 << 20)
    expect(remote.to_local.to_bytes == local.to_bytes).to be true

    copy = described_class.upload(client, "copy", local, ttl: 100)
    expect([copy.select_included(keys(5100)), copy.fill_ratio]).to eq [keys(5000), local.fill_ratio]
    expect { described_class.upload(client, "copy", local) }.to raise_error(BloomFilter::Error, /exists/)
    expect { described_class.upload(client, "other", BloomFilter.new(9)) }
      .to raise_error(BloomFilter::Error, /capacity:/)
  end

  it "grows past 2**32 bits" do
    huge = described_class.new(client, "huge", capacity: 450_000_000)
    expect([huge.m > 2**32, huge.add_all(keys(3000)), huge.select_included(keys(6000))]).to eq [true, 3000, keys(3000)]
  end

  it "clears and destroys only its own keys, whatever the names" do
    names = ["a", "a:0", "a*", "{a}", "%7Ba%7D", "a b\n", "[a]", "東京", "\xFF".b]
    client.set("a", "kept")
    filters = names.map { |name| connect(name, capacity: 100, error_rate: 1e-6) << name }
    expect(filters.map { _1.select_included(names) }).to eq names.zip
    expect([filters[2].clear.empty?, filters[0].destroy]).to eq [true, nil]
    expect(filters.drop(3).map(&:empty?) << filters[1].empty?).to all be false
    filters.each(&:destroy)
    expect(client.keys).to eq %w[a]
  end

  describe "when it is gone" do
    def expect_missing(subject)
      [[:include?, "a"], [:add?, "a"], [:add_all, keys(50)], [:select_included, keys(50)], [:empty?], [:clear],
       [:to_local]].each do |call|
        expect { subject.public_send(*call) }.to raise_error(BloomFilter::MissingError)
      end
    end

    it "raises after a flush, and writes nothing" do
      client.flushall if filter
      expect_missing(filter)
      expect(client.dbsize).to eq 0
    end

    it "raises after its ttl, which neither adds nor a clear put off" do
      lasting = connect("lasting", capacity: 5_000_000, ttl: 100)
      lasting.clear.add_all(keys(50))
      expect(client.keys.map { client.ttl(_1) }).to all be_between(1, 100)
      brief = connect("brief", capacity: 5_000_000, ttl: 0.2)
      sleep 0.25
      expect_missing(brief)
      expect(connect("brief", capacity: 9)).to be_empty
    end

    it "expires even if it is cleared in its last millisecond" do
      10.times do |index|
        ending = outcome { connect("brief#{index}", capacity: 1000, ttl: 0.05).then { |brief| loop { brief.clear } } }
        expect([ending, client.keys.select { client.ttl(_1) == -1 }]).to match [be_a(BloomFilter::MissingError), []]
      end
    end

    it "raises when it was made again, and spares its replacement" do
      filter.destroy
      replacement = connect("seen", capacity: 50) << "b"
      expect_missing(filter)
      filter.destroy
      expect(replacement.include?("b")).to be true
    end

    it "does not start afresh over what is left" do
      client.del("sbloomfilter:big:0") if sharded
      expect { connect("big", capacity: 5_000_000) }.to raise_error(BloomFilter::MissingError, /destroy/)
      expect { connect("big", capacity: 9) }.to raise_error(BloomFilter::MissingError, /destroy/)
      described_class.destroy(client, "big")
      expect(client.dbsize).to eq 0
    end

    it "raises after real eviction, and never answers absent" do
      RedisServer.with("--maxmemory", "16mb", "--maxmemory-policy", "allkeys-lru") do |server|
        evicted = described_class.new(Redis.new(url: server.url), "big", capacity: 5_000_000)
        evicted.add_all(keys(50))
        200.times { |index| server.call(:set, index, "x" * 500_000) }
        answers = keys(50).map { |key| outcome { evicted.include?(key) } }
        expect(answers).to all(be(true).or(be_a(BloomFilter::MissingError)))
        expect { evicted.select_included(keys(50)) }.to raise_error(BloomFilter::MissingError)
      end
    end
  end

  describe "when something else has changed a shard" do
    let(:key) { "sbloomfilter:{seen:0}:1" }

    before { filter.add_all(keys(50)) }

    it "raises if it is cut short, writes nothing, and can be destroyed" do
      client.set(key, client.getrange(key, 0, 8399))
      [[:include?, "key1"], [:add?, "a"], [:add_all, keys(50)], [:empty?], [:to_local]].each do |call|
        expect { filter.public_send(*call) }.to raise_error(BloomFilter::FormatError, /damaged/)
      end
      expect([client.strlen(key), filter.destroy, client.dbsize]).to eq [8400, nil, 0]
    end

    it "neither reports nor copies bits that disagree with their count, until it is cleared" do
      client.setrange(key, 8384, "\0" * 20_000)
      expect { filter.approximate_count }.to raise_error(BloomFilter::FormatError, /damaged/)
      expect { filter.to_local }.to raise_error(BloomFilter::FormatError, /damaged/)
      expect(filter.clear.approximate_count).to eq 0
    end
  end

  describe "when the server fails" do
    it "can be destroyed while the server is out of memory" do
      RedisServer.with do |server|
        big = described_class.new(Redis.new(url: server.url), "big", capacity: 5_000_000)
        server.call(:config, :set, "maxmemory", "1")
        expect { big.add?("a") }.to raise_error(/OOM/)
        expect([big.destroy, server.call(:dbsize)]).to eq [nil, 0]
      end
    end

    it "leaves nothing if there is no room to create it" do
      RedisServer.with("--maxmemory", "8mb") do |server|
        expect { described_class.new(Redis.new(url: server.url), "big", capacity: 10**8) }.to raise_error(/OOM/)
        expect(server.call(:dbsize)).to eq 0
      end
    end

    it "stays usable if there is no room to grow or to rebuild it" do
      RedisServer.with do |server|
        small = described_class.new(Redis.new(url: server.url), "small", capacity: 100)
        added = outcome { small.add_new(keys(900)) }.new_keys
        server.call(:config, :set, "maxmemory", "8mb")
        expect { small.rebuild(capacity: 10**8) { raise "ran" } }.to raise_error(/OOM/)
        server.call(:config, :set, "maxmemory", "1")
        expect { small.tap { _1.on_full = :grow }.add_all(keys(900)) }.to raise_error(/OOM/)
        expect([small.select_included(added), server.call(:dbsize)]).to eq [added, 2]
      end
    end

    it "recovers from SCRIPT FLUSH" do
      client.script(:flush) if filter << "a"
      expect([filter.include?("a"), filter.add?("b")]).to eq [true, filter]
    end

    it "raises while the server is down, and recovers after a restart with persistence" do
      RedisServer.with("--appendonly", "yes", "--appendfsync", "always") do |server|
        kept = described_class.new(Redis.new(url: server.url), "kept", capacity: 1000) << "a"
        server.kill
        expect { kept.add?("a") }.to raise_error(Redis::BaseConnectionError)
        expect { kept.include?("a") }.to raise_error(Redis::BaseConnectionError)
        server.start
        expect([kept.add?("a"), kept.add?("b")]).to eq [nil, kept]
      end
    end
  end
end
