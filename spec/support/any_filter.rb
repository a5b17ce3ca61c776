# frozen_string_literal: true

# For every kind, in memory, in a file or in Redis. `build(**options)` makes an empty filter.
RSpec.shared_examples "any filter" do
  let(:filter) { build(capacity: 2000, error_rate: 1e-6) }

  describe "for one key", :gc do
    it "answers as a Set does" do
      expect([filter.include?("a"), filter.new_entry?("a"), filter.empty?]).to eq [false, true, true]
      expect(filter.add?("a")).to be filter
      expect(filter.add?("a")).to be_nil
      expect(filter.add("b") << "c").to be filter
      expect(filter.insert("d")).to be_nil
      expect(%w[a b c d e].grep(filter)).to eq %w[a b c d]
      expect([filter.member?("d"), filter.new_entry?("d"), filter.empty?, filter.num_set]).to eq [true, false, false, 5]
    end

    it "takes Symbols, Integers and to_str as their text" do
      filter << :name << 42 << -7 << (2**70) << Helpers::Stringish.new("wrapped") << "dynamic#{filter.k}".to_sym
      texts = ["name", "42", "-7", (2**70).to_s, "wrapped", "dynamic#{filter.k}"]
      expect(filter.select_included(texts)).to eq texts
      expect(filter.select_included([:"42", 42, 2**70, 43])).to eq [:"42", 42, 2**70]
    end

    it "tells keys apart by every byte, and by nothing else" do
      distinct = ["", "a", "A", "a\0", "a\0b", "a\0c", "東a", "東b", "x" * 5000, "#{"x" * 5000}y"]
      expect(filter.add_new(distinct)).to eq distinct
      expect(filter.include?("東a".b)).to be true
    end

    it "refuses other keys" do
      [nil, 1.5, { a: 1 }, Object.new].product(%i[include? add add? insert new_entry?]) do |key, method|
        expect { filter.public_send(method, key) }.to raise_error(TypeError, /not #{key.class}/)
      end
    end

    it "matches nothing that cannot be a key, so that case and grep work" do
      filter << "a" << [1, 2]
      expect([nil, 1.5, "a", [1, 2], [nil], Object.new, :a, "b"].grep(filter)).to eq ["a", [1, 2], :a]
    end

    it "takes an Array as one key of several parts" do
      distinct = [[1, 23], [12, 3], "123", [1, 2, 3], [[1, 2], 3], [1, [2, 3]], [], [""] * 2, "", ["a", ""], "a"]
      expect(filter.add_new(distinct)).to eq distinct
      same = [%w[1 23], [:"12", Helpers::Stringish.new("3")], [123], [[["a"]]]]
      expect([filter.add_new(same), same.all? { filter.include?(_1) }]).to eq [[], true]
      expect { filter << ["a", nil] }.to raise_error(TypeError, /not NilClass/)
    end

    # The type checker would follow it for ever.
    it "refuses an Array that holds itself", :unwrapped do
      expect { filter << [].tap { _1 << _1 } }.to raise_error(ArgumentError, /nested/)
    end
  end

  it_behaves_like "a filter of batches"
  it_behaves_like "a filter of lines"
  it_behaves_like "a filter with key rules"
  it_behaves_like "a filter that is rebuilt"

  it "takes and compares with any Enumerable of keys" do
    expect(filter.merge(%w[a b], Set[:c]).merge([%w[D]], &:first)).to be filter
    expect([filter.superset?(%w[a D]), filter >= ("a".."c"), filter >= %w[a e], filter.superset?([])])
      .to eq [true, true, false, true]
    expect(filter.size).to eq 4
    expect { filter.merge("a") }.to raise_error(TypeError, /Enumerable/)
  end

  it "answers for each of many keys, and picks the absent ones" do
    filter.add_all((0...1200).step(2))
    [[*0...1200], 0...1200, (0...1200).each].each do |items|
      expect(filter.include_each(items)).to eq items.map(&:even?)
      expect(filter.reject_included(items)).to eq items.select(&:odd?)
    end
    expect([filter.include_each([1, 2], &:succ), filter.reject_included([1, 2], &:succ)]).to eq [[true, false], [2]]
    expect { filter.include_each([1, nil]) }.to raise_error(TypeError)
  end

  it "takes several values that are yielded together as one item" do
    pairs = %w[a a].each_with_index
    expect([filter.add_new(pairs), filter.include_each(pairs)]).to eq [pairs.to_a, [true, true]]
    expect(filter.add_new(pairs) { |letter, index| "#{letter}#{index}" }).to eq pairs.to_a
  end

  it "rounds its capacity up, and tells how much of that is used" do
    small = build(capacity: 333 * 1.5)
    expect(small).to have_attributes(capacity: 500, load_factor: 0.0, full?: false, to_s: small.inspect)
    small.add_all(1..500)
    expect(small.stats).to include(load_factor: be_within(0.06).of(1) & eq(small.load_factor), full: false)
  end

  it "refuses a block that it would not call, and changes nothing" do
    calls = %i[include? member? === new_entry? add << add? insert].product(["b"]) << [:clear]
    filter << "a"
    calls.each { |call| expect { filter.public_send(*call) { "c" } }.to raise_error(ArgumentError, /block/) }
    expect(filter.select_included(%w[a b c])).to eq %w[a]
  end

  it "gives its statistics in one Hash" do
    filter.add_all(keys(100))
    names = %i[m k seed capacity error_rate bytesize fill_ratio approximate_count false_positive_rate]
    expect(filter.stats).to include(hash: :xxh3, kind: be_a(Symbol), **names.to_h { [_1, filter.public_send(_1)] })
    expect(filter.stats[:approximate_count]).to be_within(3).of(100)
  end

  it "keeps its rate at its capacity, and reports it" do
    full = build(capacity: 20_000, error_rate: 0.02)
    full.add_all(0...20_000)
    expect(full.select_included(0...20_000).size).to eq 20_000
    expect(full.false_positive_rate).to be <= 0.02
    expect(measured_rate(full, 100_000)).to be_within_sampling_error_of(full.false_positive_rate, 100_000, slack: 0.05)
    expect(full).to have_attributes(approximate_count: be_within(400).of(20_000), fill_ratio: be_between(0.1, 0.65),
                                    capacity: 20_000, error_rate: 0.02, seed: 0, bytesize: be >= full.m / 8)
  end

  it "hashes with its seed" do
    errors = [1, 1, 2].map do |seed|
      seeded = build(capacity: 100, error_rate: 0.3, seed:)
      seeded.add_all(1..100)
      seeded.select_included(-999..0)
    end
    expect(errors[0]).to eq errors[1]
    expect(errors[0]).not_to eq errors[2]
  end

  it "clears" do
    filter.add_all(keys(100))
    expect(filter.clear).to be filter
    expect(filter).to have_attributes(empty?: true, approximate_count: 0, fill_ratio: 0.0, false_positive_rate: 0.0)
    expect(filter.add_all(keys(100))).to eq 100
  end

  it "answers but does not change once frozen" do
    (filter << "a").freeze
    { add: "b", add?: "a", insert: 1, add_all: %w[b], add_new: %w[b], add_lines: StringIO.new("b") }.each do |call|
      expect { filter.public_send(*call) }.to raise_error(FrozenError)
    end
    expect { filter.clear }.to raise_error(FrozenError)
    expect(filter.select_included(%w[a b 1])).to eq %w[a]
  end

  it "inspects as one short line" do
    expect(filter.inspect).to match(/\A#<#{filter.class} .*capacity=2000 error_rate=1.0e-06 .{1,60}>\z/)
  end
end

RSpec.shared_examples "a filter that fills up" do
  [[1, 0.01], [10, 1e-6], [100, 0.3], [5000, 0.01], [5000, 1e-9]].each do |capacity, error_rate|
    it "refuses a new key after #{capacity} and before its rate of #{error_rate} has doubled" do
      filter = build(capacity:, error_rate:)
      error = outcome { filter.add_new(0..((capacity * 20) + 20)) }
      expect(error).to be_a(BloomFilter::FullError)
      expect(error.message).to match(/capacity of #{capacity} .*rebuild/)
      expect(filter).to be_full
      expect(filter.num_set).to be > capacity
      expect(filter.false_positive_rate).to be <= 2 * error_rate
      expect(filter.select_included(0...filter.num_set).size).to eq filter.num_set
      expect(error.new_keys.size).to be_between(filter.num_set * (1 - (error_rate * 2)).clamp(0, 0.9), filter.num_set)

      refused = filter.num_set
      expect { filter << refused }.to raise_error(BloomFilter::FullError)
      expect([filter.include?(refused), filter.add?(0)]).to eq [false, nil]
    end
  end

  it "goes on if told to" do
    filter = build(capacity: 100, on_full: :continue)
    filter.add_all(0..2000)
    expect(filter).to have_attributes(false_positive_rate: be > 0.5, full?: true, on_full: :continue)
  end

  it "can be told later to go on, and to stop again" do
    filter = build(capacity: 100, error_rate: 1e-6)
    expect { filter.add_all(0..999) }.to raise_error(BloomFilter::FullError)
    filter.on_full = :continue
    filter.add_all(0..200)
    filter.on_full = :raise
    expect { filter << "new" }.to raise_error(BloomFilter::FullError)
    expect { filter.on_full = :ignore }.to raise_error(ArgumentError, /on_full/)
  end

  it "keeps an on_full that is chosen during a rebuild" do
    filter = build(capacity: 10)
    expect(filter.rebuild { filter.on_full = :continue }.on_full).to eq :continue
  end

  it "is full no longer once it is rebuilt as its error says" do
    filter = build(capacity: 100, error_rate: 1e-6)
    added = outcome { filter.add_new(0..999) }.new_keys
    filter.rebuild(capacity: 1000) { |fresh| fresh.add_all(added) }
    expect(filter.add_new(0..999)).to eq [*0..999] - added
  end
end
