# frozen_string_literal: true

require_relative "../support/soak"
require_relative "../support/model/clock"
require_relative "../support/model/crowd"
require_relative "../support/model/race"

RSpec.describe BloomFilter, "on busy processors" do
  let!(:clock) { Model::Clock.new(directory) }

  # For each seed, the workers first have keys of their own, and then they race for the same ones.
  def each_race(**options)
    each_seed(seeds) do |random|
      [false, true].each { |shared| yield Model::Race.new(random, sizes.sample(random:), shared:, **options) }
    end
  end

  def expect_one_winner_each(race, filter, &chore)
    expect(race.run(filter, &chore)).to eq(no_winner: [], several_winners: [])
    expect(filter.reject_included(race.keys)).to be_empty
  end

  def expect_exact_counts(filter, keys)
    expect(keys.reject { filter.count(_1) == 1 }).to be_empty
    keys.each { filter.delete(_1) }
    expect(filter.fill_ratio).to eq 0
  end

  shared_examples "one winner for each key" do
    %i[fixed scalable expiring].each do |kind|
      it "when it is #{kind}, and fills" do
        each_race { |race| with_filter(kind, capacity: race.keys.size) { expect_one_winner_each(race, _1) } }
      end

      it "when it is #{kind}, and grows" do
        each_race { |race| with_filter(kind, capacity: 10, on_full: :grow) { expect_one_winner_each(race, _1) } }
      end
    end

    it "when it is counting, and fills, with each key counted once" do
      each_race(ways: Model::Race::WAYS.except(:add_lines)) do |race|
        with_filter(:counting, capacity: race.keys.size) do |filter|
          expect_one_winner_each(race, filter)
          expect_exact_counts(filter, race.keys)
        end
      end
    end

    %i[fixed scalable counting expiring].product([0, 1]) do |kind, step|
      it "when it is #{kind}, and is rebuilt again and again with #{step.zero? ? "the same" : "another"} seed" do
        each_race do |race|
          with_filter(kind, capacity: kind == :scalable ? 50 : race.keys.size) do |filter|
            expect_one_winner_each(race, filter) do
              filter.rebuild(seed: filter.seed + step) { _1.add_all(filter.select_included(race.keys)) }
            end
          end
        end
      end
    end

    [true, false].product(%i[raise grow]) do |renew, on_full|
      it "when the period changes, with renew: #{renew} and on_full: :#{on_full}" do
        each_race do |race|
          with_filter(:expiring, capacity: on_full == :grow ? 10 : race.keys.size, renew:, on_full:) do |filter|
            # Time passes as the keys arrive. Two periods end, but no key gets old enough to expire.
            start = clock.call + 0.25
            clock.now = start
            sample = race.keys.each_slice(race.keys.size / 20).map(&:first)
            expect_one_winner_each(race, filter) do
              clock.now = start + (0.9375 * filter.select_included(sample).size / sample.size)
            end
          end
        end
      end
    end

    it "when workers add and delete keys, some of them the same, and it ends with exact counts" do
      each_seed(seeds) do |random|
        kept = keys(random.rand(10..100))
        with_filter(:counting, capacity: kept.size + (2 * Model::Crowd::SIZE)) do |filter|
          filter.add_all(kept)
          lost = Model::Crowd.new(random).run do |worker|
            (1..sizes.sample(random:)).reject do |cycle|
              filter.delete(cycle % 3) if filter.add?(cycle % 3)
              filter.add?([worker, cycle])&.delete?([worker, cycle])
            end
          end
          expect(lost).to all be_empty
          expect_exact_counts(filter, kept)
        end
      end
    end
  end

  def keywords_of(kind) = { error_rate: 1e-12, **(kind == :expiring ? { window: 1 } : {}) }

  def class_of(kind, base) = kind == :fixed ? base : base.const_get(kind.capitalize)

  describe "in a file" do
    let(:seeds) { 4 }
    let(:sizes) { [200, 2000, 5000] }

    def with_filter(kind, **keywords, &block)
      keywords[:clock] = clock if kind == :expiring
      Dir.mktmpdir("race", directory) do |folder|
        class_of(kind, BloomFilter).open(File.join(folder, "filter"), **keywords_of(kind), **keywords, &block)
      end
    end

    include_examples "one winner for each key"

    it "lets workers open, flush and close it while it is rebuilt again and again" do
      each_seed(seeds) do |random|
        path = path_to("filter#{random.seed}")
        all = 0...(10 * Model::Crowd::SIZE)
        BloomFilter.open(path, capacity: all.size, error_rate: 1e-12) do |filter|
          chore = -> { filter.rebuild { _1.add_all(filter.select_included(all)) } }
          won = Model::Crowd.new(random, chore:).run do
            all.select { |key| BloomFilter.open(path) { _1.add?(key) }.tap { filter.flush } }
          end
          expect(won.flatten).to match_array all
        end
        File.delete(path)
      end
    end
  end

  describe "in Redis" do
    let(:seeds) { 1 }
    let(:sizes) { [30] }
    let!(:server) { clock.start_redis }
    let(:client) { Redis.new(url: server.url, timeout: Processes::PATIENCE) }

    after { server.stop }

    def with_filter(kind, **keywords)
      yield class_of(kind, BloomFilter::Redis).new(client.tap(&:flushall), "filter", **keywords_of(kind), **keywords)
    end

    include_examples "one winner for each key"
  end
end
