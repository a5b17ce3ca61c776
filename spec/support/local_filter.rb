# frozen_string_literal: true

# For every kind that lives in this process or in a mapped file.
RSpec.shared_examples "a local filter" do
  it_behaves_like "any filter"

  let(:filter) { build(capacity: 300, error_rate: 1e-4).tap { |made| made.add_all(keys(200)) } }

  def expect_independent_copy(copy)
    expect(copy).to be_an_instance_of(filter.class).and eq(filter).and have_attributes(fill_ratio: filter.fill_ratio)
    expect(copy.add_new([*keys(200), "extra"])).to eq %w[extra]
    expect_no_share_in(copy)
  end

  def expect_no_share_in(copy)
    expect(filter.include?("extra")).to be false
    expect(copy).not_to eq filter
  end

  it("copies with dup") { expect_independent_copy(filter.freeze.dup) }
  it("copies with clone") { expect_independent_copy(filter.clone) }
  it("copies through bytes") { expect_independent_copy(BloomFilter.from_bytes(filter.to_bytes)) }
  it("copies through Marshal") { expect_independent_copy(Marshal.load(Marshal.dump(filter))) }
  it("copies through Coder") { expect_independent_copy(BloomFilter::Coder.load(BloomFilter::Coder.dump(filter))) }

  it "copies through YAML" do
    expect_independent_copy(YAML.safe_load(filter.to_yaml, permitted_classes: [filter.class]))
  end

  it "copies through JSON, as one Base64 String" do
    json = JSON.parse(JSON.generate({ seen: filter }))
    expect(json).to eq("seen" => [filter.to_bytes].pack("m0"))
    expect_independent_copy(BloomFilter::Coder.load(json["seen"]))
  end

  it "copies through a stream" do
    expect(filter.save(stream = StringIO.new)).to be filter
    expect_independent_copy(BloomFilter.load(stream.tap(&:rewind)))
  end

  it "refuses a block on the calls that make, store or combine filters" do
    path = path_to("saved").tap { filter.save(_1) }
    calls = [[filter, :save, path], [BloomFilter, :load, path], [BloomFilter, :from_bytes, filter.to_bytes],
             *%i[| & merge subset? superset?].map { |method| [filter, method, filter] }]
    calls.each do |receiver, *call|
      expect { receiver.public_send(*call) { nil } }.to raise_error(ArgumentError, /block/)
    end
  end

  it "copies through a file, with the same bytes" do
    expect(filter.save(path_to("saved"))).to be filter
    expect(File.binread(path_to("saved"))).to eq filter.to_bytes
    expect_independent_copy(BloomFilter.load(Pathname(path_to("saved"))))
  end

  it "keeps its keys through dump, load, add, dump and load" do
    again = Marshal.load(Marshal.dump(Marshal.load(Marshal.dump(filter)) << "later"))
    expect(again.select_included([*keys(200), "later"]).size).to eq 201
  end

  it "equals only a filter with the same seed" do
    expect(build(capacity: 10)).to eq build(capacity: 10)
    others = [build(capacity: 10, seed: 1), build(capacity: 1000), "text", nil]
    expect(others.map { |other| build(capacity: 10) == other }).to all be false
  end

  it "is Ractor-shareable once frozen" do
    expect([Ractor.shareable?(filter), Ractor.shareable?(filter.freeze)]).to eq [false, true]
  end

  it "stays safe when a key closes it or empties the batch", :gc do
    batch = keys(10)
    batch[3] = Helpers::Stringish.new("new", -> { batch.clear })
    expect(filter.add_all(batch)).to eq 1
    expect { filter.add_all([Helpers::Stringish.new("a", -> { filter.close }), "b"]) }.to raise_error(IOError, /closed/)
  end

  it "allocates nothing for a call", :unwrapped do
    allocations = Array.new(2) do
      before = GC.stat(:total_allocated_objects)
      1000.times { filter.insert("key1") || filter.add?(:key2) || filter.include?(12) }
      GC.stat(:total_allocated_objects) - before
    end
    expect(allocations.last).to eq 0
  end
end
