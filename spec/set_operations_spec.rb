# frozen_string_literal: true

RSpec.describe BloomFilter, "as a set" do
  def filter_of(range) = BloomFilter.new(capacity: 300_000).tap { |filter| filter.add_all(range) }

  let(:left) { filter_of(0...200_000) }
  let(:right) { filter_of(100_000...300_000) }

  it "unites, and counts the overlap once" do
    union = left | right
    expect(union).to eq(filter_of(0...300_000)).and eq(Marshal.load(Marshal.dump(union)))
    expect(union.approximate_count).to be_within(1500).of(300_000)
    expect(left).to eq filter_of(0...200_000)
    expect(left.merge(right).merge(left)).to be(left).and eq(union)
  end

  it "intersects" do
    both = left & right
    expect(both.select_included(100_000...200_000).size).to eq 100_000
    expect(both.select_included(0...100_000).size).to be < 300
    expect([both.subset?(left), both.subset?(right), left.superset?(both), left.subset?(both), left.subset?(left)])
      .to eq [true, true, true, false, true]
    expect(both.fill_ratio).to eq both.to_bytes[128..].unpack1("b*").count("1").fdiv(both.m)
  end

  describe "the count of an intersection" do
    let(:nothing) { left & filter_of(-200_000...0) }

    it "is near the true overlap" do
      expect(nothing.fill_ratio).to be > 0.1
      expect([nothing, left & right, left & left.dup].map(&:approximate_count))
        .to match([0, 100_000, 200_000].map { be_within(2000).of(_1) })
    end

    it "is rougher for three filters, as the bits cannot tell which pairs overlap" do
      expect((left & right & filter_of(150_000...350_000)).approximate_count).to be_within(10_000).of(50_000)
    end

    it "stays so in every copy" do
      nothing.save(path_to("saved"))
      copies = [nothing.dup, BloomFilter.load(path_to("saved")), Marshal.load(Marshal.dump(nothing)),
                BloomFilter.open(path_to("saved"), readonly: true)]
      expect(copies.map(&:approximate_count)).to all eq(nothing.approximate_count).and be < 2000
    end

    it "stays so through adds and merges, and ends with a clear" do
      more = filter_of(500_000...550_000)
      expect([nothing | more, more | nothing, nothing.dup.tap do
                                                _1.add_all(500_000...550_000)
                                              end].map(&:approximate_count))
        .to all be_within(3000).of(50_000)
      expect((nothing | nothing.dup).approximate_count).to be < 2000
      expect((nothing | left).approximate_count).to be_within(3000).of(200_000)
      expect(nothing.clear.merge(more).approximate_count).to eq more.approximate_count
    end

    it "stays so in a mapped file, for every process" do
      path = path_to("shared")
      BloomFilter.open(path, capacity: 300_000) do |shared|
        in_child { shared.merge(left & right).close }.call
        expect([shared, shared & left, BloomFilter.load(path)].map(&:approximate_count))
          .to all be_within(4000).of(100_000)
        shared.clear.add_all(1..1000)
      end
      expect(BloomFilter.load(path).approximate_count).to be_within(10).of(1000)
    end
  end

  it "refuses a union that would break the rate, and changes nothing" do
    other = filter_of(-200_000...0)
    expect { left.merge(other) }.to raise_error(BloomFilter::FullError)
    expect { left | other }.to raise_error(BloomFilter::FullError)
    expect(left).to eq filter_of(0...200_000)
    expect(BloomFilter.new(capacity: 300_000,
                           on_full: :continue).merge(left).merge(other).false_positive_rate).to be > 0.02
  end

  it "refuses filters of another size, k, layout, hash, seed or kind" do
    filter = BloomFilter.new(left.m, left.k) << "a"
    [BloomFilter.new(left.m + 1, left.k), BloomFilter.new(left.m, 3), left, BloomFilter::Scalable.new,
     BloomFilter.new(left.m, left.k, hash: :crc32), BloomFilter.new(left.m, left.k, 1)].each do |other|
      before = [filter, other << "b"].map(&:to_bytes)
      %i[| & merge subset? superset?].each do |method|
        expect { filter.public_send(method, other) }.to raise_error(BloomFilter::IncompatibleError)
      end
      expect([filter.compatible?(other), filter == other,
              [filter, other].map(&:to_bytes) == before]).to eq [false, false, true]
    end
  end

  it "refuses what is not a filter, and a merge when frozen" do
    expect { left & Set[1] }.to raise_error(TypeError, /not Set/)
    expect { left | 1 }.to raise_error(TypeError, /Enumerable/)
    expect([left.compatible?(Set[1]), left.compatible?(right)]).to eq [false, true]
    expect { left.freeze.merge(right) }.to raise_error(FrozenError)
  end
end
