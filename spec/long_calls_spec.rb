# frozen_string_literal: true

RSpec.describe BloomFilter, "in a long call on the whole filter" do
  let(:capacity) { 20_000_000 }
  let(:filter) { holding(1..100_000, capacity:) }
  let!(:path) { path_to("large.bloom") }

  # A thread that has let go of the GVL shows as asleep. One that only waits for its turn does not.
  def lets_others_run?
    main = Thread.current
    other = Thread.new { Thread.pass until main.status == "sleep" }
    yield
    !other.alive?
  ensure
    other.kill.join
  end

  # Each gives the call to watch.
  {
    "Expiring#approximate_count" => lambda {
      BloomFilter::Expiring.new(capacity:, window: 1e9).add("a").method(:approximate_count)
    },
    "dup" => -> { filter.method(:dup) },
    "==" => -> { filter.dup.then { |copy| -> { filter == copy } } },
    "subset?" => -> { filter.dup.then { |copy| -> { filter.subset?(copy) } } },
    "merge" => -> { filter.dup.then { |copy| -> { filter.merge(copy) } } },
    "clear of a file" => -> { described_class.open(path, capacity:).method(:clear) },
    "save" => -> { filter.then { -> { filter.save(path) } } },
    "load" => -> { filter.save(path).then { -> { described_class.load(path) } } },
    "open" => -> { filter.save(path).then { -> { described_class.open(path, readonly: true) } } },
    "close" => -> { filter.save(path).then { described_class.open(path).method(:close) } }
  }.each do |name, prepare|
    it "lets other threads run during #{name}" do
      # The system need not give the other thread a processor in time.
      expect((1..50).any? { lets_others_run?(&instance_exec(&prepare)) }).to be true
    end
  end

  it "keeps a key that another thread adds during a merge or a copy" do
    other = holding(-100_000..-1, capacity:)
    worker = Thread.new { 3.times { filter.merge(other).dup } }
    added = (200_000..).take_while { |key| filter.add(key) && !worker.join(0.0001) }
    expect([filter.select_included(added), filter.superset?(other)]).to eq [added, true]
    expect(filter.fill_ratio).to eq filter.dup.fill_ratio
  end
end
