# frozen_string_literal: true

require_relative "support/lossy_proxy"
require_relative "support/redis_server"

# Several processes add the same keys, and what each was told is checked afterwards.
RSpec.describe BloomFilter::Redis, "with several writers" do
  remote = described_class
  kinds = { remote::Scalable => { capacity: 20 }, remote::Counting => { capacity: 5000 },
            remote::Expiring => { capacity: 50, window: 1e11, on_full: :grow } }
  all = [*0...1500]

  # Returns the keys that each writer was told are new. The block runs again and again meanwhile.
  define_method(:write_while) do |connect, &fault|
    writers = [1, 7, 100].map do |size|
      in_child do
        filter = remote.new(connect.call, "seen")
        all.each_slice(size).flat_map { |slice| filter.add_new(slice).tap { sleep(size * 2e-4) } }
      end
    end
    fault.call until writers.all? { |writer| writer.reader.wait_readable(0.005) }
    writers.map(&:call)
  end

  define_method(:expect_one_winner_each) do |filter, won|
    expect([won.flatten.sort, filter.reject_included(all)]).to eq [all, []]
    expect(all.count { filter.count(_1) > 1 }).to be 0 if filter.respond_to?(:count)
  end

  shared_examples "one winner" do |kind, options|
    let(:nodes) { [RedisServer.new] }
    let(:server) { nodes.first }
    let(:proxy) { LossyProxy.new(server.port) }
    let(:direct) { -> { Redis.new(url: server.url) } }
    let(:proxied) { proxy.url.then { |url| -> { Redis.new(url:, reconnect_attempts: 50) } } }
    let!(:filter) { kind.new(direct.call, "seen", error_rate: 1e-12, **options) }

    after { [proxy, *nodes].each(&:stop) }

    it "has one winner for each key while replies are lost" do
      proxy.period = 37
      expect_one_winner_each(filter, write_while(proxied) { nil })
    end

    it "has one winner for each key, and loses none, while it is rebuilt", :slow do
      won = write_while(direct) do
        filter.rebuild(seed: rand(1000)) { |fresh| fresh.add_new(filter.select_included(all)) }
        sleep 0.2
      end
      expect([won.flatten.sort, filter.reject_included(all)]).to eq [all, []]
    end

    it "has one winner for each key when a replica that is up to date takes over", :slow do
      nodes << (replica = RedisServer.new("--replicaof", "127.0.0.1", server.port.to_s))
      server.call(:config, :set, "repl-diskless-sync-delay", 0)
      RedisServer.wait_until { replica.call(:info, :replication).include?("link_status:up") }
      promoted = false
      won = write_while(proxied) do
        promoted ||= filter.include?(300) && replica.take_over_from(server).then { proxy.server_port = replica.port }
      end
      expect(promoted).to be_truthy
      expect_one_winner_each(kind.new(proxied.call, "seen"), won)
    end

    it "tells no one twice that a key is new, and denies none, while shards are evicted", :slow do
      told = race(3) do |index|
        mine = remote.new(direct.call, "seen")
        all.map do |key|
          server.evict("*}*") if index.zero? && key == 700
          outcome { [!mine.add?(key).nil?, mine.include?(key)] }.then { _1.is_a?(Array) ? _1 : _1.class }
        end
      end
      answers, errors = told.flatten(1).partition { _1.is_a?(Array) }
      expect([answers.map(&:last).uniq, errors.uniq]).to eq [[true], [BloomFilter::MissingError]]
      expect(told.transpose.map { _1.count([true, true]) }).to all be <= 1
    end

    describe "on a cluster", :slow do
      let(:nodes) { RedisServer.cluster }
      let(:direct) { -> { RedisServer.cluster_client(nodes) } }

      it "has one winner for each key while its slots move" do
        won = write_while(direct) do
          ["sbloomfilter:seen:0", "sbloomfilter:{seen:0}:1"].each { RedisServer.moving_slot(nodes, _1, &:call) }
          sleep 0.1
        end
        expect_one_winner_each(filter, won)
      end
    end
  end

  kinds.each { |kind, options| describe(kind) { include_examples "one winner", kind, options } }

  it "has one winner for each key across changes of period" do
    RedisServer.with do |server|
      options = { capacity: 10**4, error_rate: 1e-9, window: 0.2 }
      connect = -> { remote::Expiring.new(Redis.new(url: server.url), "seen", **options) }
      now = -> { Process.clock_gettime(Process::CLOCK_MONOTONIC) }
      # All add the key of the present millisecond. Only calls within a window of that can be judged.
      told = race(3) do
        filter = connect.call
        finish = now.call + 1.2
        Enumerator.produce { (now.call * 1000).to_i }.lazy.take_while { _1 < finish * 1000 }
                  .map { |key| [key, !filter.add?(key).nil?, (now.call * 1000) - key < 190] }.to_a
      end
      judged = told.flatten(1).group_by(&:first).values.select { |calls| calls.all?(&:last) }
      expect(judged.map { |calls| calls.count { _1[1] } }.uniq).to eq [1]
    end
  end
end
