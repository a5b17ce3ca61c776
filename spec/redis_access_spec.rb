# frozen_string_literal: true

require_relative "support/redis_server"

RSpec.describe BloomFilter::Redis, "with limited access" do
  before(:context) { @server = RedisServer.new("--repl-diskless-sync-delay", "0") }
  after(:context) { @server.stop }
  before { @server.call(:flushall) && @server.call(:script, :flush) }

  let(:client) { Redis.new(url: @server.url) }

  # A user with the rules that the manual gives.
  def documented(user)
    rules = File.read("#{Helpers::ROOT}/docs/redis.md")[/^ACL SETUSER #{user} (.*(?:\n {2}.*)*)/, 1].split
    @server.call(:acl, :setuser, user, "reset", *rules)
    Redis.new(url: @server.url, username: user, password: "secret")
  end

  # Half windows pass, and no client has noticed yet.
  def end_periods(count)
    remote = BloomFilter.const_get(:Native)::Remote
    described_class.new(client, "seen").instance_variable_get(:@store).update do |manifest|
      generation = manifest.current
      { current: generation.migrated([remote.shifted(generation.config, count * 5e8), [*0...generation.tables.size]]) }
    end
  end

  it "does everything as the manual's writer, and is refused nothing" do
    writer = documented("writer")
    client.call(:acl, :log, :reset)
    client.config(:set, "maxmemory", "1gb")
    filter = described_class::Counting.new(writer, "seen", capacity: 50_000, ttl: 1000, populate: -> { _1 << "a" })
    filter.rebuild { |fresh| fresh.merge(keys(5000)) && filter.add?("key1") }
    copy = described_class.upload(writer, "copy", filter.delete("key2").to_local)
    expect([copy.count("key1"), copy.size, copy.clear.empty?]).to match [2, be_within(100).of(5000), true]
    expect([filter.destroy, described_class.destroy(writer, "copy"), client.dbsize]).to eq [nil, nil, 0]
    expect(client.call(:acl, :log)).to be_empty
  end

  it "gives the manual's writer every command that a script calls" do
    called = Dir["#{Helpers::ROOT}/lib/**/*.lua"].flat_map { File.read(_1).scan(/call\('(\w+)'/) }.flatten.uniq
    documented("writer")
    allowed = client.call(:acl, :getuser, "writer").each_slice(2).to_h["commands"].scan(/\+(\w+)/).flatten
    expect(allowed).to include(*called.map(&:downcase))
  end

  shared_examples "a client that cannot write" do
    let!(:filter) do
      described_class::Expiring.new(client, "seen", capacity: 500, error_rate: 1e-6, window: 1e9, on_full: :grow)
                               .merge(keys(2000))
    end

    def answers(reader)
      catch_up
      [reader.include?("key1"), reader.select_included(keys(3000)).size, reader.size, reader.to_local.size]
    end

    it "answers queries as periods pass, and raises for an add" do
      catch_up
      reader = described_class::Expiring.new(limited, "seen", on_full: :grow)
      about = be_within(60).of(2000)
      expect(Array.new(3) { end_periods(1) && answers(reader) })
        .to match [[true, 2000, about, about], [true, 2000, about, about], [false, 0, 0, 0]]
      filter << "key1"
      expect(answers(reader)).to eq [true, 1, 1, 1]
      expect { reader << "a" }.to raise_error(Redis::BaseError)
    end

    it "answers queries from a shard that has missed the last change" do
      client.setrange("sbloomfilter:{seen:0}:1", 16, [1].pack("Q>"))
      catch_up
      expect(answers(described_class.new(limited, "seen")).first(2)).to eq [true, 2000]
    end

    it "raises for a shard that is gone" do
      end_periods(1)
      client.del(client.keys("*}*"))
      catch_up
      expect { described_class.new(limited, "seen").include?("a") }.to raise_error(BloomFilter::MissingError)
    end
  end

  describe "as the manual's reader" do
    let(:limited) { documented("reader") }

    def catch_up = nil

    it_behaves_like "a client that cannot write"
  end

  describe "on a replica" do
    before(:context) { @replica = RedisServer.new("--replicaof", "127.0.0.1", @server.port.to_s) }
    after(:context) { @replica.stop }

    let(:limited) { Redis.new(url: @replica.url) }

    def catch_up
      client.set("mark", mark = Random.urandom(8).unpack1("H*"))
      RedisServer.wait_until { outcome { limited.get("mark") } == mark }
    end

    it_behaves_like "a client that cannot write"
  end
end
