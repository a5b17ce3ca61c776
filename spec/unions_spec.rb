# frozen_string_literal: true

RSpec.describe "A union" do
  def filled(kind, range, **options) = kind.new(**options).merge(range)

  it "takes keys as well as filters, and leaves its operands alone" do
    left = holding(%w[a], capacity: 99)
    unions = [left | %w[b], left + Set[:b], left + holding(%w[b], capacity: 99)]
    expect(unions).to all eq(holding(%w[a b], capacity: 99)).and(be >= left)
    expect([left <= unions.first, left.include?("b")]).to eq [true, false]
  end

  describe "of counting filters" do
    let(:left) { BloomFilter::Counting.new(capacity: 5000, error_rate: 1e-6).merge(0...2000, ["often"] * 9) }
    let(:right) { left.dup.clear.merge(1000...3000, ["often"] * 9) }

    it "adds up the counts, in memory and in a file" do
      expected = left.dup.merge(1000...3000, ["often"] * 9)
      left.save(path_to("left"))
      [left | right, BloomFilter.open(path_to("left")).merge(right)].each do |union|
        expect(union).to eq(expected).and have_attributes(fill_ratio: expected.fill_ratio)
        expect([0, 1000, "often"].map { union.count(_1) }).to eq [1, 2, 15]
        expect([left <= union, union <= left]).to eq [true, false]
      end
    end

    it "counts twice what is merged with itself, and has no intersection" do
      expect(left.merge(left).count(0)).to eq 2
      expect { left & right }.to raise_error(BloomFilter::IncompatibleError, /intersected/)
    end
  end

  describe "of scalable filters" do
    def scalable(range) = filled(BloomFilter::Scalable, range, capacity: 1000)

    [[300, 300], [900, 900], [300, 6000], [6000, 6000]].each do |ours, theirs|
      it "of #{ours} and #{theirs} keys keeps its rate, and grows on" do
        scalable(0...ours).save(path_to("ours"))
        [BloomFilter.load(path_to("ours")), BloomFilter.open(path_to("ours"))].each do |union|
          union.merge(scalable(ours...(ours + theirs)))
          expect(union.reject_included(0...(ours + theirs))).to be_empty
          expect(union.merge(20_000..200_000).false_positive_rate).to be <= 0.01
          expect(measured_rate(union, 50_000)).to be_at_most_rate(0.01, 50_000)
        end
      end
    end

    it "does not grow for keys that it has" do
      filter = scalable(0...6000)
      expect(filter | filter.dup).to eq filter
    end

    it "is refused whole where the rate cannot be kept" do
      filter = scalable(0...100_000)
      expect do
        expect { filter.merge(scalable(-100_000...0)) }.to raise_error(BloomFilter::FullError, /keys themselves/)
      end.not_to change(filter, :to_bytes)
      expect { filter <= filter.dup }.to raise_error(BloomFilter::IncompatibleError, /cannot be .*compared/)
    end
  end

  it "judges a layer by its bits, which may be past its limit" do
    ours = BloomFilter.new(capacity: 1000, on_full: :grow).merge(1..1300)
    theirs = ours.dup.tap { _1.on_full = :continue }.merge(10_000..200_000)
    expect { expect { ours.merge(theirs) }.to raise_error(BloomFilter::FullError) }.not_to change(ours, :to_bytes)
  end

  it "says how to make filters that can be combined" do
    { { capacity: 99 } => /same capacity/, { seed: 1 } => /same seed/,
      { trim: true } => /trim/ }.each do |other, advice|
      expect { BloomFilter.new(capacity: 9) | BloomFilter.new(capacity: 9, **other) }
        .to raise_error(BloomFilter::IncompatibleError, advice)
    end
    expiring = BloomFilter::Expiring.new(capacity: 9, window: 1)
    expect { expiring | expiring.dup }.to raise_error(BloomFilter::IncompatibleError, /add the keys themselves/)
  end
end
