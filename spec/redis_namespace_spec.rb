# frozen_string_literal: true

require "connection_pool"
require "redis/namespace"
require_relative "support/redis_context"

RSpec.describe BloomFilter::Redis, "through redis-namespace" do
  include_context "with a Redis server"

  def within(namespace, redis = client) = Redis::Namespace.new(namespace, redis:, deprecations: true)

  def seen(through) = described_class.new(through, "seen", capacity: 1000)

  it "gives each tenant its own filter, apart from the one with no namespace" do
    filters = [client, within("a"), within("b")].map { |through| seen(through) }
    expect(filters.map { |filter| filter.add?("x") }).to eq filters
    filters.last.clear
    expect(filters.map { |filter| filter.include?("x") }).to eq [true, true, false]
    described_class.destroy(within("a"), "seen")
    expect(client.keys("*seen:0")).to match_array %w[sbloomfilter:seen:0 b:sbloomfilter:seen:0]
  end

  it "finds the namespace in a pool, around one, and in another namespace" do
    seen(ConnectionPool.new { within("pooled") })
    seen(ConnectionPool::Wrapper.new { within("wrapped") })
    seen(within("around", ConnectionPool.new { client }))
    seen(within("inner", within("outer")))
    expect(client.keys.map { _1[/.*(?=:sbloomfilter)/] }).to match_array(%w[pooled wrapped around outer:inner] * 2)
  end

  it "raises, and shows no other tenant's keys, when the namespace changes under a filter" do
    changing = within("a")
    filter = seen(changing) << "x"
    changing.namespace = "b"
    expect(seen(changing).include?("x")).to be false
    expect { filter.include?("x") }.to raise_error(BloomFilter::MissingError)
  end

  it "refuses a namespace's own pipeline as a client" do
    within("a").pipelined { |queue| expect { seen(queue) }.to raise_error(BloomFilter::Error, /multi or pipelined/) }
  end

  it "works for a user who may touch only the namespace" do
    client.call(:acl, :setuser, "tenant", "on", ">word", "~a:*", "+@all")
    filter = seen(within("a", Redis.new(url: @server.url, username: "tenant", password: "word")))
    expect(filter.add?("x")).to be filter
  end

  describe "when version 1.0 stored the filter outside the namespace" do
    before { client.set("sbloomfilter:seen:0", File.binread("#{__dir__}/fixtures/format-1/one-line.redis")) }

    it "starts no empty one, even after the old one has been written to" do
      described_class.new(client, "seen").clear << "x"
      expect { seen(within("a")) }.to raise_error(BloomFilter::IncompatibleError, /upload/)
      expect { described_class.new(within("a"), "seen") }.to raise_error(BloomFilter::IncompatibleError, /upload/)
      expect(client.keys("a:*")).to be_empty
    end

    it "opens a copy that was uploaded into the namespace" do
      old = described_class.new(client, "seen").to_local
      described_class.upload(within("a"), "seen", old)
      expect(described_class.new(within("a"), "seen").to_local).to eq old
    end
  end
end
