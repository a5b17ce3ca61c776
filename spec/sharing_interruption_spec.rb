# frozen_string_literal: true

RSpec.describe BloomFilter, "in a shared file, cut short" do
  let!(:path) { path_to("seen.bloom") }
  let(:capacity) { 1_000_000 }
  let(:whole) { holding(0...capacity, capacity:) }

  def open_shared(&) = described_class.open(path, capacity:, &)

  # A copy counts its bits afresh.
  def expect_a_true_count(filter) = expect(filter.fill_ratio).to(eq(filter.dup.fill_ratio))

  def expect_the_promise_to_hold(filter)
    expect { filter.add_all(capacity..(capacity * 3)) }.to raise_error(BloomFilter::FullError)
    expect(measured_rate(filter, 200_000)).to be_between(0.01, 0.02)
  end

  def merge_and_clear(pipe)
    filter = open_shared.clear
    loop do
      pipe.puts(:merge)
      filter.merge(whole)
      pipe.puts(:clear)
      filter.clear
    end
  end

  # Kills writers until one dies in the operation, with some of the bits set and not all.
  def kill_halfway_through(operation)
    bits = -whole.bytesize..-1
    ends = [whole, whole.dup.clear].map { |filter| filter.to_bytes[bits] }
    halfway = delays(300).any? do |delay|
      kill_after(delay) { merge_and_clear(_1) }.split.last == operation && !ends.include?(File.binread(path)[bits])
    end
    raise "no kill came halfway" unless halfway
  end

  %w[merge clear].each do |operation|
    describe "by kill -9 in a #{operation}" do
      it "heals its count, and keeps its promise, in a process that stayed open" do
        open_shared do |filter|
          kill_halfway_through(operation)
          expect_a_true_count(filter)
          kill_halfway_through(operation)
          expect_the_promise_to_hold(filter)
        end
      end

      it "heals its count, and keeps its promise, in a new process" do
        kill_halfway_through(operation)
        expect_a_true_count(described_class.load(path))
        described_class.open(path, readonly: true) { expect_a_true_count(_1) }
        open_shared { expect_a_true_count(_1) }
        kill_halfway_through(operation)
        open_shared { expect_the_promise_to_hold(_1) }
      end
    end
  end

  describe "in a merge or a clear" do
    let(:half) { holding(0...(capacity / 2), capacity:) }

    it "lets others add while it is stopped, and counts their bits" do
      open_shared do |filter|
        other = half
        while_stopped(15, ->(_) { filter.clear.merge(other) }) do |index|
          expect(filter.tap { _1.add_all(keys(99, "#{index}-")) }.select_included(keys(99, "#{index}-")).size).to eq 99
        end
        expect_a_true_count(filter)
        expect(filter.superset?(half)).to be true
      end
    end

    it "keeps a true count, and frees its lock, after a timeout" do
      open_shared do |filter|
        delays(10).each_with_object(half) do |delay, other|
          time_out(delay) { filter.clear.merge(other) }
          expect_a_true_count(filter)
          expect(in_child { filter.clear.empty? }.call).to be true
        end
      end
    end

    it "lets a trap add, merge and clear" do
      open_shared do |filter|
        other = half
        in_child { with_signals(20, ->(key) { filter.clear.merge(other) << -key }) { filter.clear.merge(other) } }.call
        expect_a_true_count(filter)
        expect(filter.superset?(half)).to be true
      end
    end

    it "gives FullError to one of two merges that do not both fit" do
      parts = [whole, holding(capacity...(capacity * 2), capacity:)]
      open_shared do |filter|
        10.times do
          filter.clear
          outcomes = race(2) { |index| outcome { filter.merge(parts[index]) }.class }
          expect(outcomes).to contain_exactly(described_class, BloomFilter::FullError)
          expect(filter).to eq parts[outcomes.index(described_class)]
        end
      end
    end
  end

  describe "in an add" do
    def slice(round) = (round * 50...(round + 1) * 50).to_a

    it "has one winner for each key, though one racer is stopped in the middle" do
      described_class.open(path, capacity:, error_rate: 1e-12) do |filter|
        log = File.open(path_to("won"), "a").tap { _1.sync = true }
        add = ->(round) { log.write(text(filter.add_new(slice(round % 10_000)))) }
        # The stopped racer is at work on the last slice that has any key, or on the next.
        reached = -> { (0...10_000).bsearch { |round| !filter.include?(round * 50) } || 0 }
        while_stopped(15, add) { reached.call.then { |round| [[round - 1, 0].max, round].each(&add) } }
        expect(File.readlines(log.path).map(&:to_i).sort == filter.select_included(0...500_000)).to be true
        expect_a_true_count(filter)
      end
    end

    it "has one winner for each key when a trap adds the same keys" do
      racing = in_child do
        filter = described_class.open(path, capacity:, error_rate: 1e-12)
        won = []
        latest = 0
        with_signals(20, ->(_) { won << filter.add_new(slice(latest)) }) do |round|
          won << filter.add_new(slice(latest = round % 10_000))
        end
        won.flatten.sort == filter.select_included(0...500_000)
      end
      expect(racing.call).to be true
    end

    it "lists every key that it added before a timeout" do
      described_class.open(path, capacity:, error_rate: 1e-12) do |filter|
        endless = [*0...500_000] + (["x" * 10_000_000] * 100_000)
        won = []
        expect { Timeout.timeout(0.01) { filter.add_new(endless, into: won) } }.to raise_error(Timeout::Error)
        expect(won.grep(Integer) == filter.select_included(0...500_000)).to be true
        expect_a_true_count(filter)
      end
    end
  end

  describe "while it is made, opened or closed" do
    def visit(key) = open_shared { |filter| filter << key }

    it "is missing or whole after kill -9" do
      delays(15).each do |delay|
        kill_after(delay) { |pipe| loop { pipe.write(".") && FileUtils.rm_f(path) && open_shared { nil } } }
        expect(open_shared(&:empty?)).to be true
      end
      FileUtils.rm_f(path) && visit("a")
      expect(Dir.children(directory)).to eq %w[seen.bloom]
    end

    it "has a true checksum or none after kill -9, and all its keys" do
      delays(15).each_with_index do |delay, round|
        done = kill_after(delay) { |pipe| (0..).each { |index| visit("#{round}-#{index}") && pipe.write(".") } }
        expect(described_class.load(path).select_included(keys(done.size, "#{round}-")).size).to eq done.size
      end
      expect(visit("last").then { sealed?(path) }).to be true
    end

    it "loses no key to a creator or a sealer that was stopped" do
      others = []
      count = while_stopped(15, method(:visit)) do |index|
        others << Thread.new { visit("other#{index}") }.tap { _1.join(0.03) }
        expect(described_class.load(path).capacity).to eq capacity if File.exist?(path)
      end
      others.each(&:join)
      expect(described_class.load(path).select_included([*0...count, *keys(15, "other")]).size).to eq count + 15
    end

    it "loses no key to a trap that opens it too" do
      count = in_child { with_signals(20, ->(index) { visit("trap#{index}") }) { |round| visit(round) } }.call
      expect(described_class.load(path).select_included([*0...count, *keys(20, "trap")]).size).to eq count + 20
      expect(sealed?(path)).to be true
    end

    it "can be opened again at any point of opening it, as by a trap" do
      visit("first")
      count = 0
      TracePoint.new(:call) { visit(count += 1) }.enable(target_thread: Thread.current) { visit("last") }
      expect([count.positive?, described_class.load(path).superset?(1..count)]).to eq [true, true]
    end

    it "keeps no lock past a timeout and a collection" do
      delays(30, 0.004).each do |delay|
        Thread.new { time_out(delay) { visit("a") } }.join
        GC.start
        expect(described_class.new(capacity:).save(path)).to eq described_class.load(path)
      end
    end
  end
end
