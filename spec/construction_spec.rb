# frozen_string_literal: true

RSpec.describe BloomFilter, ".new" do
  it "has the defaults of 2007" do
    expect(described_class.new).to have_attributes(m: 100_000_000, k: 4, seed: 0, capacity: nil, bytesize: 12_500_000)
    expect(described_class.new(1e3, 2, 7)).to have_attributes(m: 1000, k: 2, seed: 7, error_rate: nil, num_set: 0)
  end

  it "prints exactly m bits, and inspects as one line" do
    filter = described_class.new(11, 2, hash: ->(_) { [1, 10] }) << "a"
    expect(filter.to_s).to eq "01000000001"
    expect(described_class.new(1_000_003).to_s).to eq "0" * 1_000_003
    expect(described_class.new(64, 3, 1, hash: :crc32).inspect).to eq "#<BloomFilter m=64 k=3 seed=1 hash=crc32>"
  end

  it "never fills up when it is made from m and k" do
    filter = described_class.new(64, 2)
    filter.add_all(1..10_000)
    expect(filter).to have_attributes(fill_ratio: 1.0, false_positive_rate: 1.0, approximate_count: Float::INFINITY)
  end

  it "counts an infinity of keys once the bits cannot tell" do
    expect(described_class.new(10_000, 1).tap { _1.add_all(1..1_000_000) }.approximate_count).to eq Float::INFINITY
  end

  it "has the size that size_for foretells, which takes no memory" do
    [{ capacity: 10 }, { capacity: 1e6, error_rate: 1e-9 }].each do |options|
      expect(described_class.size_for(**options)).to eq described_class.new(**options).stats.slice(:m, :k, :bytesize)
    end
    expect(described_class.size_for(capacity: 10**13)[:bytesize]).to be > 10**13
    expect { described_class.size_for(error_rate: 0.1) }.to raise_error(ArgumentError, /capacity/)
  end

  it "refuses a block, in every kind and in a plain subclass" do
    { described_class => {}, BloomFilter::Scalable => {}, BloomFilter::Counting => {},
      BloomFilter::Expiring => { window: 1 }, Class.new(described_class) => {} }.each do |type, options|
      expect { type.new(capacity: 9, **options) { nil } }.to raise_error(ArgumentError, /block/)
    end
  end

  it "costs at most a tenth more than the classic optimum" do
    [1000, 1_000_000].product([0.1, 0.01, 1e-3, 1e-6, 1e-9]) do |capacity, error_rate|
      optimum = -capacity * Math.log(error_rate) / (Math.log(2)**2)
      expect(described_class.new(capacity:, error_rate:).m).to be_between(optimum, optimum * 1.1)
    end
  end

  {
    [0] => /m must be at least 1/, [-1] => /m must be at least 1/, [10.5] => /whole/, [Float::NAN] => /whole/,
    [Float::INFINITY] => /whole/, [2**64] => /too large/, [2**60] => /memory/, [2**50] => /memory/,
    [10, 0] => /k must be/, [10, 257] => /k must be/, [10, 2**40] => /k must be/, [10, 1, -1] => /seed/,
    [1, 2, 3, 4] => /wrong number/, [{ hash: :md5 }] => /hash must be/, [{ size: 1 }] => /unknown keyword/,
    [(2**32) + 1, { hash: :crc32 }] => /2\*\*32/, [100, { capacity: 1 }] => /mixed/, [100, 2, { seed: 1 }] => /mixed/,
    [{ error_rate: 0.1 }] => /missing keyword: :capacity/, [{ capacity: 0 }] => /capacity/,
    [{ capacity: 10**15 }] => /memory/, [{ capacity: 2**63 }] => /memory/,
    [{ capacity: 1, rate: 1 }] => /unknown keyword/,
    [{ capacity: 1, hash: :crc32 }] => /xxh3/, [{ capacity: 1, on_full: :shrink }] => /on_full/,
    **[0, 1, -0.1, 2, Float::NAN, 1e-300].to_h { |error_rate| [[{ capacity: 1, error_rate: }], /error_rate/] }
  }.each do |arguments, message|
    it "refuses #{arguments.inspect}" do
      size, options = arguments.partition { |argument| !argument.is_a?(Hash) }
      expect { described_class.new(*size, **options.first.to_h) }.to raise_error(ArgumentError, message)
    end
  end

  it "refuses the wrong types" do
    expect { described_class.new("100") }.to raise_error(TypeError, "m must be a number, not String")
    expect { described_class.new(100, nil) }.to raise_error(TypeError, /k must be/)
    expect { described_class.new(capacity: 1, error_rate: "0.1") }.to raise_error(TypeError, /error_rate/)
  end

  it "refuses to be used before, or initialized after, its one initialize" do
    blank = described_class.allocate
    [[:add, "a"], [:include?, "a"], [:m], [:dup], [:to_bytes], [:add_all, []]].each do |call|
      expect { blank.public_send(*call) }.to raise_error(TypeError, /uninitialized/)
    end
    expect(blank.inspect).to eq "#<BloomFilter uninitialized>"

    filter = described_class.new(100) << "a"
    expect { filter.send(:initialize, 5) }.to raise_error(TypeError, /already initialized/)
    expect(filter).to have_attributes(m: 100, empty?: false)
  end

  it "works in a subclass" do
    stub_const("Named", Class.new(described_class) do
      attr_reader :name

      def initialize(name)
        super(capacity: 100)
        @name = name
      end
    end)
    filter = Named.new("users") << "a"
    expect([filter.dup, filter | filter.dup, filter & filter.dup, Marshal.load(Marshal.dump(filter))])
      .to all be_an_instance_of(Named).and eq(filter).and have_attributes(name: "users")
    expect(Named.from_bytes(filter.to_bytes)).to be_an_instance_of(Named)
    expect { Named.from_bytes(BloomFilter::Scalable.new.to_bytes) }.to raise_error(BloomFilter::IncompatibleError)
  end
end
