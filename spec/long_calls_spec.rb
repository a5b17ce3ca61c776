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
    "close" => -> { filter.save(path).then { described_class.open(path).method(:close) } }
  }.each do |name, prepare|
    it "lets other threads run during #{name}" do
      # The system need not give the other thread a processor in time.
      expect((1..50).any? { lets_others_run?(&instance_exec(&prepare)) }).to be true
    end
  end

  def bytes_moved = File.read("/proc/self/io").scan(/^[rw]char: (\d+)/).sum { |(count)| Integer(count) }

  # Ruby lets go of the GVL for any look at a path. So this asks whether another thread has run
  # when the file was read or written only in part.
  def lets_others_run_midway?
    middle = (filter.bytesize * 0.25)..(filter.bytesize * 0.75)
    main = Thread.current
    start = bytes_moved
    other = Thread.new { Thread.pass until main.status == "sleep" && middle.cover?(bytes_moved - start) }
    yield
    !other.alive?
  ensure
    other.kill.join
  end

  {
    "save" => -> { filter.save(path) },
    "load" => -> { described_class.load(path) },
    "open" => -> { described_class.open(path, readonly: true) }
  }.each do |name, call|
    it "lets other threads run during #{name}", :linux do
      filter.save(path)
      expect((1..50).any? { lets_others_run_midway? { instance_exec(&call) } }).to be true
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
