# frozen_string_literal: true

require_relative "support/redis_context"

RSpec.describe BloomFilter::Redis, "as it comes and goes" do
  include_context "with a Redis server"

  def connect(type = described_class, **options) = type.new(Redis.new(url: @server.url), "seen", **options)

  def times_left = client.keys.map { client.pttl(_1) }

  it "exists once it is filled, until it is destroyed" do
    exists = -> { described_class.exists?(client, "seen") }
    answers = [exists.call]
    filter = connect(capacity: 9, populate: ->(_) { (answers << exists.call) && nil })
    expect([*answers, exists.call, filter.destroy || exists.call]).to eq [false, false, true, false]
  end

  describe "#expire" do
    let!(:filter) { connect(capacity: 20, on_full: :grow, ttl: 100).merge(1..200) }

    it "moves the end of every key, for all clients" do
      expect([filter.ttl, filter.expire(900), connect(ttl: 100).ttl]).to match [be_within(5).of(100), filter, be > 890]
      expect(times_left).to all be_between(890_000, 900_000)
      filter.expire(nil).merge(200..2000)
      expect([filter.ttl, times_left.uniq, connect.superset?(1..2000)]).to eq [nil, [-1], true]
    end

    it "leaves no key once the time is over" do
      filter.rebuild { _1 << "a" }.expire(0.001)
      sleep 0.01
      expect(client.keys).to be_empty
      expect { filter.expire(5) }.to raise_error(BloomFilter::MissingError)
    end

    it "leaves no root behind if the shards expire while it runs" do
      filter.expire(0.3)
      shards = filter.instance_variable_get(:@store).shards
      allow(shards).to receive(:advance_epoch).and_wrap_original do |call, *arguments, &block|
        sleep(0.35) && call.call(*arguments, &block)
      end
      expect { filter.expire(900) }.to raise_error(BloomFilter::MissingError)
      expect(client.keys).to be_empty
    end

    it "refuses what is no time" do
      expect { filter.expire(0) }.to raise_error(ArgumentError, /seconds/)
      expect { filter.expire("5") }.to raise_error(TypeError, /seconds/)
    end
  end

  describe "after a flush, with no populate:" do
    let!(:filter) { connect(capacity: 100, error_rate: 1e-6, ttl: 100) << "old" }

    it "raises until reload makes it again" do
      expect(filter.reload).to be false
      client.flushall
      expect { filter.include?("old") }.to raise_error(BloomFilter::MissingError, /reload/)
      expect([filter.reload, filter.add?("old"), filter.capacity, filter.ttl]).to match [true, filter, 100, be > 90]
    end

    it "raises until reload moves to the filter that has the name" do
      attached = connect
      client.flushall
      expect { attached.reload }.to raise_error(BloomFilter::MissingError, /does not exist/)
      connect(capacity: 500, seed: 7) << "new"
      expect { attached << "a" }.to raise_error(BloomFilter::MissingError, /reload/)
      expect([attached.reload, attached.select_included(%w[old new])]).to eq [true, %w[new]]
    end

    it "does not move to a filter of another kind or with other key rules" do
      attached = connect
      [[described_class::Counting, {}], [described_class, { trim: true }]].each do |type, rules|
        client.flushall && connect(type, capacity: 9, **rules)
        expect { attached.reload }.to raise_error(BloomFilter::IncompatibleError)
      end
    end
  end

  describe "after a flush, with populate:" do
    let(:runs) { Queue.new }
    let(:populate) { ->(fresh) { (runs << 1) && sleep(0.05) && fresh.merge(keys(300)) } }
    let!(:filter) { connect(capacity: 400, error_rate: 1e-9, populate:) }

    { "a query" => ->(one) { one.include?("key1") }, "an add" => ->(one) { one.add?("key1").nil? },
      "a batch" => ->(one) { one.add_new(%w[key1 key2 b]) == %w[b] }, "a statistic" => ->(one) { one.size > 250 },
      "lines" => ->(one) { one.add_lines(StringIO.new("key1\nb\n")) == 1 } }.each do |name, call|
      it "is made again for #{name}" do
        client.flushall
        expect([call.call(filter), runs.size]).to eq [true, 2]
      end
    end

    it "is populated once, and tells no client or thread that a key is absent meanwhile" do
      handles = Array.new(3) { connect(capacity: 400, error_rate: 1e-9, populate:) }
      client.flushall
      absent = handles.map { |handle| Thread.new { keys(300).reject { handle.include?(_1) } } }.flat_map(&:value)
      expect([absent, runs.size]).to eq [[], 2]
    end

    it "populates a filter that another client has made, once, and keeps that one's keys" do
      second = connect(capacity: 400, error_rate: 1e-9, populate:)
      client.flushall
      other = connect(capacity: 400, error_rate: 1e-9) << "own"
      expect([filter, second, other].map { _1.superset?(%w[key1 own]) } << runs.size).to eq [true, true, true, 2]
    end

    it "is made again if only its root is lost" do
      client.del("sbloomfilter:seen:0")
      expect([filter.reload, filter.include?("key1"), client.dbsize]).to eq [true, true, 2]
    end

    it "passes on an error of populate:, and tries again at the next call" do
      client.flushall
      allow(runs).to receive(:<<).and_raise(IOError, "the database is down")
      expect { filter.include?("key1") }.to raise_error(IOError, /database/)
      allow(runs).to receive(:<<).and_call_original
      expect(filter.include?("key1")).to be true
    end

    it "stays gone after its own destroy, until reload" do
      filter.destroy
      expect { filter.include?("key1") }.to raise_error(BloomFilter::MissingError)
      expect([filter.reload, filter.include?("key1")]).to eq [true, true]
    end
  end
end
