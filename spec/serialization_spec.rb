# frozen_string_literal: true

require_relative "support/redis_server"

RSpec.describe BloomFilter, "in other serializers" do
  let(:filter) { holding(%w[a], capacity: 10) }

  it "is one String under ActiveSupport's as_json and to_json" do
    skip "no ActiveSupport for this Ruby" if ENV.key?("SECOND_RUBY")
    code = <<~RUBY
      require "active_support"
      require "active_support/json"
      filter = BloomFilter.new(capacity: 10) << "a"
      puts({ seen: filter }.as_json["seen"], JSON.parse([filter].to_json), JSON.parse(filter.to_json))
    RUBY
    expect(script(code).lines(chomp: true)).to eq [[filter.to_bytes].pack("m0")] * 3
  end

  it "keeps a subclass's variables in YAML" do
    stub_const("Named", Class.new(described_class) { attr_accessor :name })
    named = Named.new(capacity: 10).add("a").tap { _1.name = "users" }
    expect(YAML.safe_load(named.to_yaml, permitted_classes: [Named])).to eq(named).and have_attributes(name: "users")
  end

  it "refuses YAML that has no bytes, and text that is no filter" do
    expect { YAML.safe_load("--- !ruby/object:BloomFilter {}", permitted_classes: [described_class]) }
      .to raise_error(BloomFilter::FormatError, /no bytes/)
    ["", "{}", filter.as_json[0..-9]].each do |text|
      expect { BloomFilter::Coder.load(text) }.to raise_error(BloomFilter::FormatError)
    end
  end

  it "passes nil through Coder, and nothing else" do
    expect([BloomFilter::Coder.dump(nil), BloomFilter::Coder.load(nil)]).to eq [nil, nil]
    %i[dump load].each { |method| expect { BloomFilter::Coder.public_send(method, [1]) }.to raise_error(TypeError) }
  end

  def expect_no_form_of(filter, message)
    [JSON.method(:generate), YAML.method(:dump), Marshal.method(:dump), ->(_) { filter.as_json }].each do |serialize|
      expect { serialize.call([filter]) }.to raise_error(BloomFilter::Error, message)
    end
  end

  it "has no form with a custom hash" do
    expect_no_form_of(described_class.new(8, 1, hash: ->(_) { [1] }), /custom hash/)
  end

  it "has no form with a clock of its own" do
    expect_no_form_of(BloomFilter::Expiring.new(capacity: 9, window: 60, clock: -> { 5 }) << "a", /clock:/)
  end

  it "has no form in Redis" do
    require "redis"
    RedisServer.with do |server|
      expect_no_form_of(BloomFilter::Redis.new(Redis.new(url: server.url), "seen", capacity: 9), /to_local/)
    end
  end
end
