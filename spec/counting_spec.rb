# frozen_string_literal: true

RSpec.describe BloomFilter::Counting do
  let(:filter) { described_class.new(capacity: 10_000) }

  it "counts every add and every line, but only the first add?" do
    filter.add("a").insert("a")
    filter.add_all(%w[a b b])
    filter.add?("a")
    filter.add_new(%w[a c c])
    filter.add_lines(StringIO.new("a\nd\nd\n"))
    expect(%w[a b c d e].map { filter.count(_1) }).to eq [4, 2, 1, 2, 0]
    expect([filter.delete?("c"), filter.delete?("c"), filter.delete("c")]).to eq [filter, nil, filter]
    expect { filter.freeze.delete("a") }.to raise_error(FrozenError)
  end

  it "loses no survivor when half the keys are deleted" do
    filter.add_all(0...10_000)
    5000.times { |key| filter.delete(key) }
    expect(filter.select_included(5000...10_000).size).to eq 5000
    expect(filter).to eq described_class.new(capacity: 10_000).tap { _1.add_all(5000...10_000) }
  end

  it "counts lines that were false positives, so that deleting others loses none" do
    lines = keys(100_000)
    [->(it, path) { it.add_lines(path) }, ->(it, path) { it.add_lines(path) { nil } },
     ->(it, path) { it.add_lines(path, into: StringIO.new) }].each do |add|
      large = described_class.new(capacity: 100_000)
      expect(add.call(large, file_with(text(lines)))).to be < lines.size
      lines.first(50_000).each { |line| large.delete(line) }
      expect(large.select_included(lines.last(50_000)).size).to eq 50_000
    end
  end

  it "refuses a block that it would not call" do
    %i[delete delete? count].each do |method|
      expect { filter.public_send(method, "a") { nil } }.to raise_error(ArgumentError, /block/)
    end
  end

  it "changes nothing for a key that tests absent" do
    filter.add_all(0...10_000)
    expect do
      (-10_000...0).each do |key|
        filter.delete(key) unless filter.include?(key)
      end
    end.not_to change(filter, :to_bytes)
  end

  it "sticks at 15" do
    filter << "other"
    100.times { filter << "a" }
    100.times { filter.delete("a") }
    expect([filter.count("a"), filter.count("other")]).to eq [15, 1]
  end

  it "frees capacity, however long keys come and go" do
    small = described_class.new(capacity: 200)
    100_000.times { |key| (small << key).delete(key - 200) if key >= 200 || !small.add(key) }
    expect(small.approximate_count).to be_within(20).of(200)
  end

  [[20, 0.1], [3000, 0.1], [3000, 1e-6]].each do |capacity, error_rate|
    it "agrees with a Hash of counts at capacity #{capacity} and rate #{error_rate}" do
      random = Random.new(capacity)
      subject = described_class.new(capacity:, error_rate:)
      counts = Hash.new(0)
      too_low = Array.new(30_000) do
        key = random.rand(capacity)
        step = counts[key].positive? && random.rand < 0.55 ? -1 : 1
        step.positive? ? subject.add(key) : subject.delete(key)
        counts[key] += step
        random.rand(capacity).then { |other| subject.count(other) < [counts[other], 15].min }
      end
      expect(too_low).to all be false
      expect(subject.dup.fill_ratio).to eq subject.fill_ratio
    end
  end
end
