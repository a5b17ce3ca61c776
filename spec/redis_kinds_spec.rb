# frozen_string_literal: true

require_relative "support/redis_server"

RSpec.describe "Every kind of filter in Redis" do
  remote = BloomFilter::Redis
  # No period of this window ends during a run.
  kinds = { remote => [BloomFilter, {}], remote::Scalable => [BloomFilter::Scalable, {}],
            remote::Counting => [BloomFilter::Counting, {}],
            remote::Expiring => [BloomFilter::Expiring, { window: 1e11 }] }

  shared_examples "a kind in Redis" do |kind, local_kind, needed|
    define_method(:build) { |**options| kind.new(client, "f#{@built = @built.to_i + 1}", **needed, **options) }

    it_behaves_like "any filter"
    it_behaves_like "a filter that fills up" unless kind == remote::Scalable
    it_behaves_like "a filter that can grow" if [remote, remote::Expiring].include?(kind)

    [[300, 0.01], [2000, 0.3], [400_000, 0.01], [400_000, 1e-9]].each do |capacity, error_rate|
      it "has the answers and cells of a local filter of #{capacity} at #{error_rate}, by any route" do
        options = { capacity:, error_rate:, on_full: kind == remote::Counting ? :continue : :grow }
        results = [build(**options), local_kind.new(**needed, **options)].map do |filter|
          [(0...30).map { !filter.add?(_1 % 20) }, filter.add_new([*10...700]), filter.add_all([*500...30_000]),
           filter.add_all([*0..12]), filter.include_each([*-400..40]), filter.reject_included([*-30_000..99]),
           filter.respond_to?(:to_local) ? filter.to_local : filter]
        end
        expect(results.first).to eq results.last
      end
    end

    it "is uploaded, and attached to by its name alone" do
      grows = kind == remote::Counting ? { capacity: 9000 } : { capacity: 900, on_full: :grow }
      local = local_kind.new(**needed, **grows, trim: true).merge(keys(5000))
      copies = [remote.upload(client, "copy", local), remote.new(client, "copy")]
      expect(copies).to all be_an_instance_of(kind) & have_attributes(to_local: local, stats: local.stats)
      expect([copies.first.add?(" key7"), copies.first.add_new(keys(5050))]).to eq [nil, local.add_new(keys(5050))]
      expect([copies.last.destroy, @nodes.sum { _1.call(:dbsize) }]).to eq [nil, 0]
    end
  end

  shared_examples "each kind" do
    after(:context) { @nodes.each(&:stop) }
    before { @nodes.each { |node| node.call(:flushall) } }

    kinds.each { |kind, facts| describe(kind) { include_examples "a kind in Redis", kind, *facts } }

    it "counts and deletes as a local filter does" do
      random = Random.new(1)
      steps = Array.new(600) { [%i[add add add? delete? count].sample(random:), random.rand(12)] }
      [40, 50_000].each do |capacity|
        remote_one = remote::Counting.new(client, "c#{capacity}", capacity:)
        local = BloomFilter::Counting.new(capacity:)
        answers = [remote_one, local].map do |one|
          steps.map { |step| one.public_send(*step).then { |answer| answer.equal?(one) || answer } }
        end
        expect([answers.first, remote_one.to_local]).to eq [answers.last, local]
      end
    end
  end

  describe "on a server" do
    before(:context) { @nodes = [RedisServer.new] }

    let(:client) { Redis.new(url: @nodes.first.url) }

    include_examples "each kind"
  end

  describe "on a cluster", :slow do
    before(:context) { @nodes = RedisServer.cluster }

    let(:client) { RedisServer.cluster_client(@nodes) }

    include_examples "each kind"
  end
end
