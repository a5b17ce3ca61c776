# frozen_string_literal: true

RSpec.describe BloomFilter, ".update" do
  let!(:path) { path_to("filter.bloom").tap { holding(%w[old], capacity: 500_000, error_rate: 1e-9).save(_1) } }

  def stored(keys) = described_class.load(path).select_included(keys)

  def add(key) = described_class.update(path) { |filter| filter << key }

  it "saves the yielded filter, or another that the block returns" do
    expect(described_class.update(path) { _1.add_all(%w[new]) }.select_included(%w[old new])).to eq %w[old new]
    expect(stored(%w[old new])).to eq %w[old new]
    other = BloomFilter::Scalable.new << "other"
    expect(described_class.update(path) { other }).to be(other).and eq(described_class.load(path))
  end

  it "saves nothing when the block raises or breaks" do
    expect { described_class.update(path) { raise IndexError if _1 << "a" } }.to raise_error(IndexError)
    described_class.update(path) { break if _1 << "b" }
    add("c")
    expect(stored(%w[a b c])).to eq %w[c]
  end

  it "refuses a file that is missing, open for writing, or deleted meanwhile" do
    described_class.open(path) { expect { add("a") }.to raise_error(IOError, /open for writing/) }
    expect { described_class.update(path) { File.delete(path) } }.to raise_error(BloomFilter::Error, /deleted/)
    expect { add("a") }.to raise_error(Errno::ENOENT)
    expect(Dir.children(directory)).to be_empty
  end

  {
    "a save" => -> { described_class.new(8).save(path) }, "an update" => -> { add("a") },
    "an open" => -> { described_class.open(path) },
    "a save in a Fiber" => -> { Fiber.new { described_class.new(8).save(path) }.resume }
  }.each do |name, call|
    it "refuses #{name} inside the block, which would wait for ever" do
      expect(&in_child { described_class.update(path) { instance_exec(&call) } }).to raise_error(IOError, /updating/)
    end
  end

  it "loses no key when processes and threads race" do
    race(3) do |process|
      threads = Array.new(2) { |thread| Thread.new { 5.times { add("#{process}#{thread}#{_1}") } } }
      threads.each(&:join).size
    end
    all = [*0..2].product([0, 1], [*0..4]).map(&:join)
    expect(stored(all)).to eq all
  end

  it "keeps each update that had returned, and blocks no one, after kill -9" do
    delays(8, 0.02).each_with_index do |delay, round|
      done = kill_after(delay) { |pipe| (0..).each { |index| add("#{round}-#{index}") && pipe.write(".") } }
      expect(stored(keys(done.size, "#{round}-")).size).to eq done.size
    end
    add("last")
    expect(Dir.children(directory)).to eq %w[filter.bloom]
  end

  it "is not overtaken while it is stopped" do
    others = []
    count = while_stopped(8, ->(round) { add(round) }) do |index|
      others << Thread.new { add("other#{index}") }.tap { _1.join(0.03) }
    end
    others.each(&:join)
    expect(stored([*0...count, *keys(8, "other")]).size).to eq count + 8
  end

  it "leaves the file whole and free after a timeout" do
    delays(10).each do |delay|
      time_out(delay) { add("a") }
      expect(in_child { add("b").select_included(%w[old b]) }.call).to eq %w[old b]
    end
    expect(Dir.children(directory)).to eq %w[filter.bloom]
  end

  it "updates or refuses, and never hangs, in a trap that interrupts an update" do
    updating = in_child do
      outcomes = []
      count = with_signals(20, ->(index) { outcomes << outcome { add("trap#{index}") } }) { |round| add(round) }
      [outcomes.map(&:class), stored(0...count).size == count]
    end
    expect(updating.call).to match [all(be(described_class).or(be(IOError))), true]
  end
end
