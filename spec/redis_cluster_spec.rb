# frozen_string_literal: true

require_relative "support/redis_server"

RSpec.describe BloomFilter::Redis, "on a cluster" do
  before(:context) { @nodes = RedisServer.cluster }
  after(:context) { @nodes.each(&:stop) }
  before { @nodes.each { |node| node.call(:flushall) } }

  def client = RedisServer.cluster_client(@nodes)

  def sizes = @nodes.map { |node| node.call(:dbsize) }

  # Yields twice while the slot is migrating: before its keys have moved, and after, when clients
  # are sent on with ASK.
  def move_slot_of(key)
    RedisServer.moving_slot(@nodes, key) do |move|
      yield "early"
      move.call
      yield "late"
    end
  end

  it "spreads over the nodes, even with braces in its name, and leaves them all" do
    filter = described_class.new(client, "{tag}", capacity: 30_000_000)
    expect([filter.add_all(keys(5000)),
            described_class.new(client, "{tag}").select_included(keys(6000))]).to eq [5000, keys(5000)]
    expect(sizes).to all be_positive
    filter.destroy
    expect(sizes).to all eq 0
  end

  it "ends on every node when it grows a thousandfold", :slow do
    filter = described_class::Scalable.new(client, "small", capacity: 5000)
    (0...5_000_000).each_slice(500_000) { |slice| filter.add_all(slice) }
    bytes = @nodes.map { |node| node.call(:keys, "*").sum { |key| node.call(:strlen, key) } }
    expect(bytes).to all be > bytes.sum / 10
    expect([filter.reject_included(4_990_000...5_000_000), filter.add_new(%w[a a]), filter.add?(20)])
      .to eq [[], %w[a], nil]
  end

  it "keeps its calls to one slot each, if the client hides that this is a cluster" do
    primary, replica = RedisServer.primary_and_replica
    filter = described_class.new(Redis.new(url: primary.url), "seen", capacity: 5_000_000).merge(keys(50))
    expect(filter.select_included(keys(60))).to eq keys(50)
  ensure
    [primary, replica].compact.each(&:stop)
  end

  it "has one winner for each key when processes race" do
    won = race(3) { described_class.new(client, "race", capacity: 3_000_000, error_rate: 1e-9).add_new(keys(5000)) }
    expect(won.flatten.sort).to eq keys(5000).sort
  end

  it "follows a slot that moves to a node without its scripts" do
    filter = described_class.new(client, "moving", capacity: 1000) << "before"
    @nodes.each { |node| node.call(:script, :flush) }
    move_slot_of("sbloomfilter:{moving:0}:1") { |stage| expect(filter.add_new(["before", stage])).to eq [stage] }
    expect([filter.add?("after"),
            filter.select_included(%w[before early late after never])]).to eq [filter, %w[before early late after]]
  end

  it "clears a shard whose slot is migrating, and keeps its expiry" do
    filter = described_class.new(client, "cleared", capacity: 1000, ttl: 100) << "before"
    move_slot_of("sbloomfilter:{cleared:0}:1") { |stage| expect(filter.clear.add_new([stage])).to eq [stage] }
    expect(filter.select_included(%w[before early late])).to eq %w[late]
    expect(client.ttl("sbloomfilter:{cleared:0}:1")).to be_between(1, 100)
  end

  it "makes room for idempotency records in a shard whose slot is migrating" do
    client.set("sbloomfilter:golden:0", File.binread("#{__dir__}/fixtures/format-1/one-line.redis"))
    filter = described_class.new(client, "golden")
    move_slot_of("sbloomfilter:golden:0") { |stage| expect(filter.add_new([stage, stage])).to eq [stage] }
  end

  it "destroys and creates a filter whose first slot is migrating" do
    filter = described_class.new(client, "again", capacity: 5_000_000)
    move_slot_of("sbloomfilter:again:0") do |stage|
      filter.destroy
      filter = described_class.new(client, "again", capacity: 5_000_000) << stage
    end
    expect(filter.select_included(%w[early late])).to eq %w[late]
  end

  it "sends everything to the primary, even if the client may read from replicas" do
    primary, replica = RedisServer.primary_and_replica
    filter = described_class.new(RedisServer.cluster_client([primary], replica: true), "seen", capacity: 1000)
    expect([filter.add?("a"), filter.include?("a"), filter.to_local.include?("a")]).to eq [filter, true, true]
    expect([filter.clear.empty?, filter.destroy]).to eq [true, nil]
    expect(replica.call(:info, :commandstats)).not_to include "cmdstat_eval"
  ensure
    [primary, replica].compact.each(&:stop)
  end
end
