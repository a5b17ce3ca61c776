# frozen_string_literal: true

# What lets a filter live for months, in any place. `build(**options)` makes an empty filter.

RSpec.shared_examples "a filter with key rules" do
  it "ignores case and outer white space in every call, if told to" do
    filter = build(capacity: 100, error_rate: 1e-6, ignore_case: true, trim: true)
    filter << " Åda\t" << ["\u3000ΟΔΟΣ", :Ab] << "\xC9 x".b
    same = ["åDA", :ÅDA, %w[οδος aB], [" οδοσ ", "AB\n"], "\xC9 X ".b]
    other = ["å da", "ada", "οδοσab", "\xE9 x".b]
    expect([filter.select_included(same + other), (same + other).grep(filter)]).to eq [same, same]
    expect(filter.add_new(same + other + other.map(&:upcase))).to eq other
    expect(filter.stats).to include(ignore_case: true, trim: true)
  end

  it "applies each rule by itself" do
    found = [{ ignore_case: true }, { trim: true }, {}].map do |rules|
      (build(capacity: 100, error_rate: 1e-6, **rules) << "a").select_included(["A", " a", "a"])
    end
    expect(found).to eq [%w[A a], [" a", "a"], %w[a]]
  end
end

RSpec.shared_examples "a filter that is rebuilt" do
  let(:filter) { build(capacity: 100, error_rate: 1e-6, seed: 3, trim: true) << "dropped" << "kept" }

  it "answers from the old keys until the block returns, and then from the new" do
    result = filter.rebuild(capacity: 5000) do |fresh|
      expect(fresh).to be_empty
      fresh.add_all(["kept", *1..3000])
      expect(filter.select_included(["dropped", "kept", 1])).to eq %w[dropped kept]
    end
    expect(result).to be(filter).and have_attributes(capacity: 5000, error_rate: 1e-6, seed: 3)
    expect(filter.select_included(["dropped", " kept", *1..3000])).to eq [" kept", *1..3000]
  end

  it "keeps the keys that any call adds meanwhile, even under another hash" do
    filter.rebuild(error_rate: 1e-3, seed: 4) do
      expect([filter.add?("one"), filter.add?("one"), filter.add?("kept")]).to eq [filter, nil, nil]
      expect(filter.add_new([" two", "two", [3, 4]])).to eq [" two", [3, 4]]
      expect(filter.add_lines(StringIO.new("five\none\n"))).to eq 1
    end
    added = ["one", "two", [3, 4], "five", "kept"]
    expect(filter.select_included([*added, "dropped"])).to eq added
  end

  it "stays as it was if the block raises or leaves, and can be rebuilt after that" do
    expect { filter.rebuild { filter << "during" and raise "no" } }.to raise_error("no")
    filter.rebuild { break }
    expect(filter.select_included(%w[dropped during])).to eq %w[dropped during]
    expect(filter.rebuild { _1 << "new" }.select_included(%w[dropped during new])).to eq %w[new]
  end

  it "refuses a second rebuild, other key rules, and no block" do
    filter.rebuild do |fresh|
      expect { filter.rebuild { raise "ran" } }.to raise_error(BloomFilter::Error, /under way/)
      fresh << "kept"
    end
    expect { filter.rebuild(trim: false) { raise "ran" } }.to raise_error(BloomFilter::IncompatibleError, /trim/)
    expect { filter.rebuild(size: 1) { raise "ran" } }.to raise_error(ArgumentError, /unknown keyword/)
    expect { filter.rebuild }.to raise_error(ArgumentError, /block/)
    expect(filter.select_included(%w[dropped kept])).to eq %w[kept]
  end

  it "passes keys on to the new filter at once, and closes that afterwards" do
    yielded = []
    filter.rebuild do |fresh|
      filter << "a"
      yielded << fresh if fresh.include?("a")
      nil
    end
    expect { yielded.first.clear }.to raise_error(IOError, /closed/)
  end

  it "hands a timeout the keys of an Enumerable that waits for more" do
    waiting = Queue.new
    cut = Thread.new(Thread.current) { |caller| waiting.pop && caller.raise(Timeout::Error) }
    error = nil
    endless = %w[kept a b].chain(Enumerator.new { (waiting << 1) && sleep })
    filter.rebuild { error = outcome { filter.add_new(endless) } }
    cut.join
    expect(error).to be_a(Timeout::Error).and have_attributes(new_keys: %w[a b])
    expect(filter.select_included(%w[a b dropped])).to eq %w[a b]
  end

  it "refuses a block that returns keys or a filter instead of adding them, even while others add" do
    other = BloomFilter.new(capacity: 9) << "a"
    meanwhile = [-> { filter }, -> { filter << "other" }, -> { other | %w[b] | other }]
    [%w[a], 1..2, Set[:a], %w[a].each, StringIO.new("a"), other].product(meanwhile) do |result, step|
      expect { filter.rebuild { step.call && result } }.to raise_error(ArgumentError, /added nothing/)
    end
    expect { filter.rebuild { filter } }.to raise_error(ArgumentError, /added nothing/)
    expect { build(capacity: 9, populate: proc { %w[a] }) }.to raise_error(ArgumentError, /added nothing/)
    expect(filter.include?("kept")).to be true
  end

  it "takes a block that adds its keys to the filter in use" do
    expect(filter.rebuild { %w[a b].each { filter << _1 } }.select_included(%w[a b kept])).to eq %w[a b]
    expect(filter.rebuild { filter.merge(%w[b]) }.select_included(%w[a b])).to eq %w[b]
  end

  it "becomes empty by a block that has nothing to add" do
    [nil, 0, [], 0...0, StringIO.new.tap(&:close)].each do |result|
      expect((filter << "a").rebuild { result }).to be_empty
    end
  end

  it "is filled by populate:" do
    expect(build(capacity: 100, populate: ->(fresh) { fresh << "a" }).select_included(%w[a b])).to eq %w[a]
  end
end

# For the fixed and the expiring kind.
RSpec.shared_examples "a filter that can grow" do
  def expect_to_hold(filter, count, rate)
    expect(filter.reject_included(0...count)).to be_empty
    expect(filter).to have_attributes(full?: false, on_full: :grow, false_positive_rate: be < 2 * rate,
                                      size: be_within(count * (0.03 + (2 * rate))).of(count))
    expect(measured_rate(filter, 20_000)).to be_at_most_rate(2 * rate, 20_000)
  end

  [[1, 0.01], [1000, 0.1], [5000, 1e-6]].each do |capacity, error_rate|
    it "grows from #{capacity} keys, and stays under twice its rate of #{error_rate}" do
      filter = build(capacity:, error_rate:, on_full: :grow)
      first_size = filter.bytesize
      filter.add_all(0...30_000)
      expect_to_hold(filter, 30_000, error_rate)
      expect(filter.clear).to have_attributes(bytesize: first_size, empty?: true)
      filter.add_all(0...30_000)
      expect_to_hold(filter, 30_000, error_rate)
    end
  end

  it "says that it is full if it went on too long before it was told to grow" do
    filter = build(capacity: 100, on_full: :continue).merge(0..500)
    filter.on_full = :grow
    expect(filter).to be_full
  end

  it "grows once it is told to, as its error says" do
    filter = build(capacity: 1000, error_rate: 1e-4)
    expect { filter.add_all(0...9000) }.to raise_error(BloomFilter::FullError, /on_full = :grow/)
    filter.on_full = :grow
    filter.add_all(filter.num_set...9000)
    expect_to_hold(filter, 9000, 1e-4)
    filter.on_full = :raise
    expect { filter.add_all(9000..90_000) }.to raise_error(BloomFilter::FullError)
  end
end
