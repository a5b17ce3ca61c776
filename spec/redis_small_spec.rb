# frozen_string_literal: true

require_relative "support/redis_context"

RSpec.describe BloomFilter::Redis, "with a filter for each user" do
  include_context "with a Redis server"

  def used_memory = client.info("memory")["used_memory"].to_i

  # The server's own count of what each filter takes beyond its bits.
  def overhead_of(count, &make)
    make.call("warm")
    before = used_memory
    bits = Array.new(count) { make.call("user:#{_1}").bytesize }.last
    ((used_memory - before) / count) - bits
  end

  def round_trips
    count = 0
    counting = ->(call, *arguments, &block) { (count += 1) && call.call(*arguments, &block) }
    %i[call pipelined].each { |name| allow(client).to receive(name).and_wrap_original(&counting) }
    yield
    count
  end

  [described_class, described_class::Scalable, described_class::Counting].each do |type|
    it "takes at most 1 KB more than its bits as a #{type}" do
      expect(overhead_of(500) { type.new(client, _1, capacity: 100).merge(1..50) }).to be <= 1024
    end
  end

  it "takes at most 2 KB more than its bits as an expiring filter with all its tables" do
    local = BloomFilter::Expiring.new(capacity: 100, window: 1e6, clock: -> { Time.now.to_f + (@shift * 5e5) })
    (-2..0).each { |shift| (@shift = shift) && (local << shift) }
    expect(overhead_of(200) { described_class.upload(client, _1, local, ttl: 9000) }).to be <= 2048
    expect(client.keys("*{warm*").size).to eq 3
  end

  { described_class => {}, described_class::Expiring => { window: 0.05 } }.each do |type, keywords|
    it "is created in two round trips and attached in one as a #{type}" do
      make = ->(name) { type.new(client, name, capacity: 100, ttl: 60, **keywords) }
      make.call("warm")
      sleep 0.06
      expect(%w[new warm].map { |name| round_trips { make.call(name) } }).to eq [2, 1]
    end
  end

  it "keeps no cells once an expiring filter has been idle for two windows, and then goes on" do
    filter = described_class::Expiring.new(client, "seen", capacity: 20, window: 0.6, on_full: :grow).merge(1..200)
    expect(client.dbsize).to be > 2
    sleep 1.25
    expect([client.keys, filter.select_included(1..200),
            filter.add_new([1, 1])]).to eq [%w[sbloomfilter:seen:0], [], [1]]
  end

  it "keeps an expiring filter's cells for as long as its keys live" do
    described_class::Expiring.new(client, "seen", capacity: 20, window: 1000) << "a"
    expect(client.keys("*}*").map { client.ttl(_1) }).to match [be_between(1499, 2000)]
  end

  it "works with a window that is shorter than a round trip" do
    filter = described_class::Expiring.new(client, "seen", capacity: 20, error_rate: 1e-9, window: 1e-6)
    expect(Array.new(20) { filter.add?(_1) }).to all be(filter)
  end

  it "keeps 100,000 filters apart", :slow do
    filters = Array.new(100_000) { described_class.new(client, "user:#{_1}", capacity: 50, error_rate: 1e-9) << _1 }
    expect(filters.each_with_index.reject { |filter, id| filter.select_included([id, id + 1]) == [id] }).to be_empty
  end
end
