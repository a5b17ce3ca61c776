# frozen_string_literal: true

RSpec.describe BloomFilter, "whose file is taken away while it is open" do
  let!(:path) { path_to("seen.bloom").tap { holding(1..50_000, capacity: 100_000).save(_1) } }

  { "deleted" => -> { File.delete(path) }, "renamed over" => -> { File.rename(file_with("other"), path) } }
    .each do |name, lose|
    it "raises from flush and close when it was #{name}, and can be saved elsewhere" do
      filter = described_class.open(path) << "a"
      instance_exec(&lose)
      %i[flush close].each { |method| expect { filter.public_send(method) }.to raise_error(BloomFilter::MissingError) }
      filter.save(path_to("rescued"))
      expect(described_class.load(path_to("rescued")).select_included(["a", 1])).to eq ["a", 1]
      expect([filter.close, filter.closed?]).to eq [nil, true]
    end

    it "hands the filter of a block to the error when it was #{name}" do
      error = outcome { described_class.open(path) { |filter| (filter << "a") && instance_exec(&lose) } }
      expect(error).to be_a(BloomFilter::MissingError)
      expect(error.filter.dup.select_included(["a", 1])).to eq ["a", 1]
    end

    it "soon stops taking and answering for keys when it was #{name}, until it is reloaded" do
      filter = described_class.open(path) << "a"
      instance_exec(&lose)
      sleep 1.05
      calls = [[:add?, "b"], [:include?, "b"], [:add_all, %w[b]], [:reject_included, %w[b]],
               [:add_lines, StringIO.new("b")]]
      expect(calls.map { |call| outcome { filter.public_send(*call) } }).to all be_a(BloomFilter::MissingError)
      FileUtils.rm_f(path) && holding(%w[b], capacity: 9).save(path)
      expect([filter.reload, filter.add_new(%w[a b])]).to eq [true, %w[a]]
    end
  end

  it "loses nothing when it was only moved" do
    described_class.open(path) do |filter|
      File.rename(path, path_to("moved"))
      sleep 1.05
      filter.add("a").flush
    end
    expect(described_class.load(path_to("moved")).include?("a")).to be true
  end

  it "keeps answering from the old file when a save replaces it" do
    described_class.open(path, readonly: true) do |filter|
      described_class.new(8).save(path)
      expect(filter.select_included(1..50_000).size).to eq 50_000
    end
  end

  { "a smaller filter" => 100, "a filter of its size" => 100_000, "a larger filter" => 1_000_000, "nothing" => nil }
    .to_a.product([true, false]) do |(name, capacity), readonly|
    it "raises, and leaves the copy whole, after cp of #{name} over a #{readonly ? "reader" : "writer"}" do
      bytes = capacity ? holding(%w[other], capacity:).to_bytes : ""
      calls = [[:include?, 1], [:select_included, [*1..999]], [:select_lines, StringIO.new("1")], [:dup], [:to_bytes],
               [:fill_ratio], [:approximate_count], *([[:add, "a"], [:clear], [:flush]] unless readonly)]
      using = in_child do
        filter = described_class.open(path, readonly:)
        system("cp", file_with(bytes), path, exception: true)
        calls.map { |call| outcome { filter.public_send(*call) }.inspect }.tap { outcome { filter.close } }
      end
      expect(using.call).to match [/truncated or overwritten/] * calls.size
      expect(File.binread(path) == bytes).to be true
    end
  end

  it "raises after cp of another shared file, or of an earlier state of its own" do
    copies = [path_to("other"), path_to("earlier")]
    described_class.open(copies.first, capacity: 100_000).close
    described_class.open(path).close
    FileUtils.cp(path, copies.last)
    described_class.open(path) { _1 << "later" }
    FileUtils.cp(path, original = path_to("original"))
    copies.each do |copy|
      filter = FileUtils.cp(original, path).then { described_class.open(path, readonly: true) }
      FileUtils.cp(copy, path)
      expect { filter.include?("later") }.to raise_error(BloomFilter::MissingError, /overwritten/)
      expect([filter.reload, filter.include?("later")]).to eq [true, false]
    end
  end

  it "gives right answers or an error while cp is at work" do
    other = file_with(described_class.new(capacity: 100_000).to_bytes)
    reading = in_child do
      filter = described_class.open(path, readonly: true)
      copier = spawn("cp", other, path)
      outcome { nil while filter.select_included(1..50_000).size == 50_000 }.inspect.tap { Process.wait(copier) }
    end
    expect(reading.call).to match(/truncated or overwritten/)
  end
end
