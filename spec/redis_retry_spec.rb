# frozen_string_literal: true

require_relative "support/lossy_proxy"
require_relative "support/redis_server"

RSpec.describe BloomFilter::Redis, "when the client sends a write again" do
  before(:context) { @server = RedisServer.new }
  after(:context) { @server.stop }
  before { @server.call(:flushall) }
  after { proxy.stop }

  let(:key) { "sbloomfilter:{seen:0}:1" }
  let(:capacity) { 10_000 }
  let(:client) { Redis.new(url: @server.url) }
  let(:proxy) { LossyProxy.new(@server.port) }
  let!(:direct) { described_class.new(client, "seen", capacity:, error_rate: 1e-6, ttl: 1000) }
  # The scripts are loaded first, or the reply that is lost would only ask for one.
  let!(:lossy) { described_class.new(Redis.new(url: proxy.url, timeout: 60), "seen").clear << "warm" }

  def add_as_strangers(keys) = as_strangers { keys.each { |key| direct.add(key) } }

  # Makes each write as a process of its own would.
  def as_strangers
    request_ids = described_class.const_get(:RequestIds)
    allow(request_ids).to receive(:with_one) { |&write| [write.call("#{Random.bytes(8)}\0\0\0\1".b), false] }
    yield
  ensure
    allow(request_ids).to receive(:with_one).and_call_original
  end

  # Makes the shard's last interval look long ago, and writes.
  def pass_an_interval = client.setrange(key, 168, "\0" * 4) && direct.add("interval #{@interval = @interval.to_i + 1}")

  it "gives add? its first answer" do
    expect(%w[a a].map { |key| proxy.lose_next_reply && lossy.add?(key) }).to eq [lossy, nil]
  end

  [0.5, 0.01, 1e-9].each do |error_rate|
    it "gives a batch its first answers at a rate of #{error_rate}" do
      local = BloomFilter.new(capacity: 2000, error_rate:)
      remote = described_class.new(Redis.new(url: proxy.url), "batch", capacity: 2000, error_rate:)
      [local, remote].each { |filter| filter.add_all(keys(1000).sample(300, random: Random.new(1))) }
      proxy.lose_next_reply
      expect(remote.add_new(keys(1000))).to eq local.add_new(keys(1000))
      expect(remote.to_local).to eq local
    end
  end

  it "stops a batch at the same key of a full filter" do
    small = described_class.new(Redis.new(url: proxy.url), "small", capacity: 10)
    proxy.lose_next_reply
    errors = [small, BloomFilter.new(capacity: 10)].map { |filter| outcome { filter.add_new(keys(100)) } }
    expect(errors).to all be_a(BloomFilter::FullError).and have_attributes(new_keys: errors.last.new_keys)
  end

  sizes = { "small" => [10_000, 1], "middling" => [100_000, 1], "large" => [400_000, 6] }
  sizes.each do |name, (capacity, writers)| # rubocop:disable Metrics
    describe "to a #{name} shard" do
      let(:capacity) { capacity }

      it "keeps the answer while thousands of others write, and two intervals pass" do
        proxy.lose_next_reply do
          2.times { pass_an_interval }
          add_as_strangers(keys(3000))
        end
        expect(lossy.add_new(%w[a warm b])).to eq %w[a b]
        expect(direct.select_included(keys(3000))).to eq keys(3000)
      end

      it "gives the room for idempotency records back when the crowd has gone, and keeps the expiry" do
        size = client.strlen(key)
        add_as_strangers(keys(1000))
        expect(client.strlen(key) - size).to be_between(50_000, 700_000)
        24.times { pass_an_interval }
        expect([client.strlen(key), client.ttl(key)]).to match [size, be_between(1, 1000)]
        expect(direct.select_included(keys(1000))).to eq keys(1000)
      end

      it "reuses the room of idempotency records that have expired" do
        size = client.strlen(key)
        40.times do |round|
          add_as_strangers(keys(writers, "round #{round} "))
          3.times { pass_an_interval }
        end
        expect(client.strlen(key)).to eq size
      end
    end
  end

  it "counts once, and deletes once" do
    counting = described_class::Counting.new(Redis.new(url: proxy.url), "counting", capacity: 100) << "a"
    counts = %i[add add delete].map { |call| proxy.lose_next_reply && counting.public_send(call, "a").count("a") }
    expect(counts).to eq [2, 3, 2]
  end

  it "keeps the answer while the filter grows, or is rebuilt" do
    lossy.on_full = :grow
    proxy.lose_next_reply { direct.add_all(1..30_000) }
    expect(lossy.add?("a")).to be lossy
    lossy.include?("b")
    proxy.lose_next_reply { direct.rebuild { |fresh| fresh << "b" } }
    expect(lossy.add?("b")).to be lossy
  end

  it "keeps a key that is added again after a clear" do
    proxy.lose_next_reply { direct.clear }
    expect([lossy.add?("a"), direct.add?("a")]).to eq [lossy, nil]
  end

  it "ignores a copy that arrives after its writer has moved on" do
    sent = []
    client.define_singleton_method(:call) { |*command| super(*command).tap { sent << command } }
    counting = described_class::Counting.new(client, "counting", capacity: 9) << "a"
    copy = sent.last
    counting << "b"
    @server.call(*copy)
    expect(counting.count("a")).to be 1
  end

  { "delete?" => [0, :add, 1], "add?" => [1, :delete, 0] }.each do |call, (before, other_call, after)|
    it "ignores a late copy of a counting filter's #{call} that changed nothing" do
      counting = described_class::Counting.new(client, "counting", capacity: 9).merge(%w[a] * before) << "warm"
      sent = []
      client.define_singleton_method(:call) { |*command| super(*command).tap { sent << command } }
      expect(counting.public_send(call, "a")).to be_nil
      in_child { counting.public_send(other_call, "a") && nil }.call
      @server.call(*sent.last)
      expect(counting.count("a")).to be after
    end
  end

  it "takes no more memory for a hundred writers on a full shard" do
    full = described_class.new(client, "full", capacity: 6_570_000)
    memory = -> { client.keys("*{full:*").sum { client.call(:memory, :usage, _1) } }
    before = memory.call
    as_strangers { 100.times { |writer| full.add_all(keys(24, "#{writer}-")) } }
    expect(memory.call).to be <= before * 1.02
  end

  it "keeps the answers of every writer, wherever its idempotency record lies" do
    sent = []
    client.define_singleton_method(:call) { |*command| super(*command).tap { sent << command } }
    add_as_strangers(keys(600))
    expect(sent.last(599).map { Redis.instance_method(:call).bind_call(client, *_1) }).to all eq "+1"
  end

  it "raises if an idempotency record may have expired, and hands over the answers" do
    direct.include?("a")
    stub_const("#{described_class}::RequestIds::IDEMPOTENCY_SECONDS", -1)
    expect(outcome { direct.add_new(%w[warm a]) }).to have_attributes(message: /nothing can tell/, new_keys: %w[a])
  end

  it "writes through a connection that the server has closed" do
    @server.call(:client, :kill, :type, :normal)
    expect([direct.add?("a"), direct.add?("a")]).to eq [direct, nil]
  end

  it "keeps the answer across a restart" do
    RedisServer.with("--appendonly", "yes", "--appendfsync", "always") do |server|
      restarting = LossyProxy.new(server.port)
      kept = described_class.new(Redis.new(url: restarting.url), "kept", capacity: 1000) << "warm"
      restarting.lose_next_reply { server.tap(&:kill).start }
      expect([kept.add?("a"), kept.add?("a")]).to eq [kept, nil]
    ensure
      restarting&.stop
    end
  end

  it "uploads and destroys when every command runs twice" do
    client.define_singleton_method(:call) { |*command| Array.new(2) { super(*command) }.last }
    local = BloomFilter.new(capacity: 5_000_000).tap { |filter| filter.add_all(keys(100)) }
    copy = described_class.upload(client, "copy", local)
    expect([copy.add_new(keys(101)), copy.destroy, client.keys("*copy*")]).to eq [%w[key100], nil, []]
  end
end
