# frozen_string_literal: true

require_relative "support/redis_context"

RSpec.describe BloomFilter::Redis, "when a reply is not an answer" do
  include_context "with a Redis server"

  let!(:filter) { described_class.new(client, "seen", capacity: 1000) << "present" }

  def outcome_of_each_call
    [[:include?, "present"], [:add?, "new"], [:add_all, %w[a b]], [:select_included, %w[a b]], [:empty?], [:to_local],
     [:clear], [:destroy]].map { |call| outcome { filter.public_send(*call) } } +
      [[:new, "seen"], [:destroy, "seen"], [:upload, "copy", BloomFilter.new(capacity: 9)]]
      .map { |name, *rest| outcome { described_class.public_send(name, client, *rest) } }
  end

  def be_an_error(pattern) = be_instance_of(BloomFilter::Error).and have_attributes(message: pattern)

  %i[multi pipelined].each do |block|
    # Later versions send the outer client's commands at once.
    it "raises in a block of #{block}, and queues nothing", if: Redis::VERSION < "5" do
      replies = client.public_send(block) do |queue|
        queue.ping
        expect(outcome_of_each_call).to all be_an_error(/multi or pipelined/)
      end
      expect([replies, filter.select_included(%w[present new])]).to eq [%w[PONG], %w[present]]
    end

    it "refuses the queue of #{block} as a client", :unwrapped do
      client.public_send(block) do |queue|
        expect { described_class.new(queue, "seen") }.to raise_error(BloomFilter::Error, /multi or pipelined/)
      end
    end
  end

  it "waits for another thread's pipeline" do
    asker = nil
    client.pipelined do |_|
      asker = Thread.new { filter.include?("present") }
      Thread.pass until asker.stop?
    end
    expect(asker.value).to be true
  end

  it "raises after a bare MULTI" do
    client.call(:multi)
    expect(outcome_of_each_call).to all be_an_error(/unexpected reply from Redis/)
  end

  [nil, 1, "", "OK", "1", "+111", "+x", ["+1"]].each do |reply|
    it "raises for #{reply.inspect}" do
      allow(client).to receive(:call).and_return(reply)
      expect(outcome_of_each_call).to all be_an_error(/unexpected reply/)
    end
  end

  it "lets the caller's own exception out of a pipeline" do
    sharded = described_class.new(client, "big", capacity: 5_000_000)
    allow(client).to receive(:pipelined).and_raise(Timeout::Error)
    expect { sharded.add_all(keys(50)) }.to raise_error(Timeout::Error)
  end

  it "keeps to one slot if a server says ERR CROSSSLOT" do
    sharded = described_class.new(client, "big", capacity: 5_000_000).merge(keys(10))
    allow(client).to receive(:call).and_wrap_original do |call, *command|
      slots = command.grep(String).filter_map { _1.b[/\Asbloomfilter:\{.*\}/n] }.uniq
      slots.size > 1 ? raise(Redis::CommandError, "ERR CROSSSLOT Keys in request don't hash") : call.call(*command)
    end
    expect(sharded.select_included(keys(20))).to eq keys(10)
  end

  it "raises for a future" do
    future = nil
    client.pipelined { |pipeline| future = pipeline.ping }
    client.define_singleton_method(:call) { |*| future }
    expect(outcome_of_each_call).to all be_an_error(/unexpected reply/)
  end

  it "raises for too few answers" do
    allow(client).to receive(:call).and_return("+1")
    expect { filter.include?("a") }.to raise_error(BloomFilter::Error, /unexpected reply/)
    expect { filter.add_new(%w[a b]) }.to raise_error(BloomFilter::Error, /unexpected reply/)
  end
end
