# frozen_string_literal: true

RSpec.describe BloomFilter::Scalable do
  [1, 100, 100_000].product([0.1, 0.01, 1e-4, 1e-9]) do |capacity, error_rate|
    it "keeps #{error_rate} at every size from a start of #{capacity}" do
      filter = described_class.new(capacity:, error_rate:)
      [0, 1, 10, 100, 5000, 100_000, 1_000_000].each_cons(2) do |from, to|
        filter.add_all(from...to)
        expect(filter.false_positive_rate).to be <= error_rate
        expect(measured_rate(filter, 200_000)).to be_at_most_rate(error_rate, 200_000)
      end
      expect(filter.select_included(0...1_000_000).size).to eq 1_000_000
    end
  end

  it "does not grow on duplicates" do
    filter = described_class.new(capacity: 100)
    filter.add_all(keys(10_000))
    expect { 2.times { filter.add_all(keys(10_000)) } }.not_to change(filter, :to_bytes)
    expect(filter.approximate_count).to be_within(200).of(10_000)
  end

  it "grows after a load as it would have without one, and shrinks on clear" do
    filter = described_class.new(capacity: 10).tap { _1.add_all(1..3000) }
    loaded = BloomFilter.from_bytes(filter.to_bytes)
    expect(loaded.add_new(1..50_000)).to eq filter.add_new(1..50_000)
    expect(loaded).to eq filter
    expect(filter.clear).to eq described_class.new(capacity: 10)
  end

  it "has defaults" do
    expect(described_class.new).to have_attributes(capacity: 100_000, error_rate: 0.01, on_full: :grow)
  end

  [24, 50].product([1e-4, 1e-9]) do |capacity, error_rate|
    it "takes under twice the bytes of a fixed filter on average, from #{capacity} keys at #{error_rate}" do
      filter = described_class.new(capacity:, error_rate:)
      costs = (1..10_000).each_slice(25).map do |slice|
        filter.merge(slice).to_bytes.size.fdiv(BloomFilter.new(capacity: slice.last, error_rate:).to_bytes.size)
      end
      expect([costs.first(6), costs.first(40), costs].map { _1.sum / _1.size }).to all be < 2
      expect(filter.false_positive_rate).to be < error_rate
    end
  end
end
