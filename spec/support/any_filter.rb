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
      [nil, 1.5, ["a"], Object.new].product(%i[include? add add? insert new_entry?]) do |key, method|
        expect { filter.public_send(method, key) }.to raise_error(TypeError, /not #{key.class}/)
      end
    end
  end

  describe "for batches" do
    it "takes any Enumerable", :gc do
      expect(filter.add_all(Set["a", "b"])).to eq 2
      expect(filter.add_all(1..3)).to eq 3
      expect(filter.add_new(%w[a c c d].lazy.map(&:itself))).to eq %w[c d]
      expect(filter.select_included({ "a" => 1, "z" => 2, 3 => 3 }.each_key)).to eq ["a", 3]
      expect([filter.add_all([]), filter.add_new([]), filter.select_included([]), filter.num_set]).to eq [0, [], [], 9]
      expect { filter.add_all("abc") }.to raise_error(TypeError, /Enumerable/)
    end

    it "survives keys that compact the heap", :gc do
      mixed = keys(12)
      [1, 5, 9].each { |at| mixed[at] = Helpers::Stringish.new(mixed[at], -> { GC.compact }) }
      expect(filter.add_new(mixed)).to eq mixed
      expect(filter.select_included(keys(13))).to eq keys(12)
    end

    it "sees each key of an enumerator that reuses one String" do
      buffer = +""
      expect(filter.add_all(Enumerator.new { |out| keys(50).each { |key| out << buffer.replace(key) } })).to eq 50
      expect(filter.select_included(keys(50))).to eq keys(50)
    end

    it "keeps the keys that came before a bad one", :gc do
      expect { filter.add_all(["a", "b", nil, "c"]) }.to raise_error(TypeError)
      expect(filter.select_included(%w[a b c])).to eq %w[a b]
      expect(outcome { filter.add_new(["a", "d", nil]) }).to be_a(TypeError).and have_attributes(new_keys: %w[d])
    end

    it "answers exactly as single calls do, false positives too" do
      random = Random.new(1)
      stream = Array.new(3000) { random.rand(1500).then { |number| number.even? ? number : "k#{number}" } }
      one, batch, lines = Array.new(3) { build(capacity: 1500, error_rate: 0.2) }
      new = stream.select { |key| one.add?(key) }
      expect(new.size).to be < stream.uniq.size
      expect(batch.add_new(stream)).to eq new
      expect(lines.add_lines(StringIO.new(stream.join("\n")))).to eq new.size
      expect([batch, lines].map { _1.select_included(0..3000) }).to all eq((0..3000).select { |key| one.include?(key) })
    end
  end

  describe "for lines", :gc do
    it "counts and yields the new ones" do
      seen = []
      expect(filter.add_lines(file_with("\xEF\xBB\xBFa\r\nb\n\na\nc")) { |line| seen << line }).to eq 4
      expect(seen).to eq ["a", "b", "", "c"]
      expect(filter.add_lines(StringIO.new("c\nd\n"))).to eq 1
      expect(filter.num_set).to eq 7
    end

    it "remembers no line that the block has not had" do
      filter.add_lines(StringIO.new("a\nb\nc\n")) { |line| break if line == "b" }
      expect(filter.select_included(%w[a b c])).to eq %w[a b]
    end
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
      expect(error.message).to match(/capacity.*Scalable.*on_full: :continue/)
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
    expect(filter.false_positive_rate).to be > 0.5
  end
end
