# frozen_string_literal: true

require_relative "support/redis_server"

RSpec.describe "Opening a stored filter with a larger capacity" do
  shared_examples "a capacity that is only the first size" do
    it "is accepted if the stored filter grows, with no rebuild" do
      attach(capacity: 100, on_full: :grow) << "a"
      larger = attach(capacity: 5000, populate: ->(_) { raise "rebuilt" })
      expect([larger.include?("a"), larger.capacity, larger.on_full]).to eq [true, 100, :grow]
    end

    it "is accepted if the call makes the filter grow" do
      attach(capacity: 100) << "a"
      larger = attach(capacity: 5000, on_full: :grow).merge(1..5000)
      expect(larger.include?("a")).to be true
    end

    it "is refused if the call stops the growth, or asks for a lower error rate too" do
      attach(capacity: 100, on_full: :grow)
      expect { attach(capacity: 5000, on_full: :raise) }.to raise_error(BloomFilter::IncompatibleError, /capacity/)
      expect { attach(capacity: 5000, error_rate: 1e-6) }.to raise_error(BloomFilter::IncompatibleError, /error_rate/)
    end
  end

  describe "in a file" do
    def attach(**options) = BloomFilter.open(path_to("filter.bloom"), **options)

    it_behaves_like "a capacity that is only the first size"
  end

  describe "in Redis" do
    before(:context) { @server = RedisServer.new }
    after(:context) { @server.stop }
    before { @server.call(:flushall) }

    def attach(**options) = BloomFilter::Redis.new(Redis.new(url: @server.url), "filter", **options)

    it_behaves_like "a capacity that is only the first size"
  end
end
