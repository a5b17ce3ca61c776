# frozen_string_literal: true

require_relative "support/lossy_proxy"
require_relative "support/redis_context"

RSpec.describe BloomFilter::Redis, "#merge" do
  include_context "with a Redis server"

  def upload(local, name = "seen") = described_class.upload(client, name, local)

  def connect(url = @server.url) = described_class.new(Redis.new(url:), "seen")

  { "small" => -> { BloomFilter.new(capacity: 5000) },
    "sharded" => -> { BloomFilter.new(capacity: 500_000, error_rate: 1e-9) },
    "grown" => -> { BloomFilter.new(capacity: 2000, on_full: :grow) },
    "scalable" => -> { BloomFilter::Scalable.new(capacity: 400, error_rate: 1e-4) },
    "counting" => -> { BloomFilter::Counting.new(capacity: 9000) } }.each do |name, make|
    it "gives the cells of a local union for #{name} filters, from a local filter and from one in Redis" do
      ours, theirs, third = [1..700, 690..720, 1..4000].map { make.call.merge(_1) }
      remote = upload(ours).merge(theirs, upload(third, "third"), [0])
      expect([remote.to_local, remote.superset?(0..4000)]).to eq [ours.merge(theirs, third, [0]), true]
    end
  end

  it "changes nothing if the union is too full, or the filters do not suit each other" do
    remote = upload(local = holding(1..100, capacity: 100))
    expect { remote.merge(holding(101..200, capacity: 100)) }.to raise_error(BloomFilter::FullError)
    expect { remote.merge(holding([0], capacity: 100, seed: 1)) }.to raise_error(BloomFilter::IncompatibleError, /seed/)
    expect(remote.to_local).to eq local
  end

  it "refuses during a rebuild, but fills a replacement" do
    remote = upload(BloomFilter.new(capacity: 100))
    remote.rebuild do |fresh|
      expect { remote.merge(holding([1], capacity: 100)) }.to raise_error(BloomFilter::Error, /rebuilt/)
      fresh.merge(holding([2], capacity: 100))
    end
    expect(remote.select_included(1..2)).to eq [2]
  end

  it "loses no add of other clients, and counts once when replies are lost" do
    local = BloomFilter::Counting.new(capacity: 30_000)
    upload(local)
    theirs = local.dup.merge(1..9000)
    adders = [-500..-1, -1000..-501].map { |range| in_child { connect.then { |one| range.each { one << _1 } } } }
    proxy = LossyProxy.new(@server.port)
    connect(proxy.url).tap { proxy.period = 7 }.merge(theirs)
    adders.each(&:call)
    expect(connect.to_local).to eq theirs.merge(-1000..-1)
  ensure
    proxy&.stop
  end
end
