# frozen_string_literal: true

require_relative "support/redis_server"

RSpec.describe BloomFilter::Redis, "on a cluster" do
  before(:context) { @nodes = RedisServer.cluster }
  after(:context) { @nodes.each(&:stop) }
  before { @nodes.each { |node| node.call(:flushall) } }

  def client = Redis.new(cluster: @nodes.map(&:url))

  def sizes = @nodes.map { |node| node.call(:dbsize) }

  def build(**options) = described_class.new(client, "filter#{sizes.sum}", **options)

  # Yields while the key has moved but the slot has not, so that clients are sent on with ASK.
  def move_slot_of(key)
    slot = @nodes.first.call(:cluster, :keyslot, key)
    (source,), (target,) = @nodes.partition { |node| node.call(:keys, key).any? }
    source_id, target_id = [source, target].map { |node| node.call(:cluster, :myid) }
    target.call(:cluster, :setslot, slot, :importing, source_id)
    source.call(:cluster, :setslot, slot, :migrating, target_id)
    source.call(:migrate, "127.0.0.1", target.port, key, 0, 5000)
    yield
    [target, *@nodes].each { |node| node.call(:cluster, :setslot, slot, :node, target_id) }
  end

  it_behaves_like "any filter"

  it "spreads over the nodes, even with braces in its name, and leaves them all" do
    filter = described_class.new(client, "{tag}", capacity: 30_000_000)
    expect([filter.add_all(keys(5000)),
            described_class.new(client, "{tag}").select_included(keys(6000))]).to eq [5000, keys(5000)]
    expect(sizes).to all be_positive
    filter.destroy
    expect(sizes).to all eq 0
  end

  it "has one winner for each key when processes race" do
    won = race(3) { described_class.new(client, "race", capacity: 3_000_000, error_rate: 1e-9).add_new(keys(5000)) }
    expect(won.flatten.sort).to eq keys(5000).sort
  end

  it "follows a slot that moves to a node without its scripts" do
    filter = described_class.new(client, "moving", capacity: 1000) << "before"
    @nodes.each { |node| node.call(:script, :flush) }
    move_slot_of("sbloomfilter:moving:0") { expect(filter.add_new(%w[before during])).to eq %w[during] }
    expect([filter.add?("after"),
            filter.select_included(%w[before during after never])]).to eq [filter, %w[before during after]]
  end
end
