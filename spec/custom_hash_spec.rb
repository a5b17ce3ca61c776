# frozen_string_literal: true

RSpec.describe BloomFilter, "with a caller's own hash" do
  let(:digits) { ->(key) { key.chars.map(&:to_i) } }
  let(:filter) { described_class.new(10, 2, hash: digits) }

  it "takes the first k Integers modulo m" do
    expect((described_class.new(10, 3, hash: ->(_) { [13, -1, (10**30) + 5, 0] }) << "a").to_s).to eq "0001010001"
  end

  it "gives the hash each key as text, in single calls, batches and lines" do
    expect([filter.add?(12), filter.add?("21"), filter.add_all([:"34", 43]),
            filter.add_new(%w[13 56])]).to eq [filter, nil, 1, %w[56]]
    expect(filter.add_lines(StringIO.new("65\r\n78"))).to eq 1
    expect(filter.select_included([81, 19])).to eq [81]
  end

  it "combines only with the same callable" do
    expect((filter << 12) | (filter.dup << 34)).to have_attributes(to_s: "0111100000")
    other = described_class.new(10, 2, hash: ->(_) { [0, 0] })
    expect { filter | other }.to raise_error(BloomFilter::IncompatibleError)
  end

  it "says what is wrong with the hash's result" do
    { [1] => [ArgumentError, /k is 2/], [1, 2.0] => [TypeError, /not Float/],
      5 => [TypeError, /not Integer/] }.each do |result, error|
      broken = described_class.new(10, 2, hash: ->(_) { result })
      expect { broken << "a" }.to raise_error(*error)
      expect(broken).to be_empty
    end
  end

  it "cannot be saved or shared" do
    [-> { filter.to_bytes }, -> { Marshal.dump(filter) }, -> { filter.save(path_to("saved")) }].each do |call|
      expect(&call).to raise_error(BloomFilter::Error, /custom hash cannot be saved or shared/)
    end
    expect { described_class.open(path_to("shared"), capacity: 9, hash: digits) }.to raise_error(ArgumentError, /hash/)
    expect(Dir.children(directory)).to be_empty
  end
end
