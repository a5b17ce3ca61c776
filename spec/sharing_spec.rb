# frozen_string_literal: true

RSpec.describe BloomFilter, ".open" do
  let!(:path) { path_to("seen.bloom") }

  it "shows each process the others' keys at once, and keeps them over a restart" do
    result = described_class.open(path, capacity: 1000) do |filter|
      in_child { filter.add("inherited").close }.call
      script("BloomFilter.open(ARGV[0]) << :attached", path)
      (filter << "own").select_included(%w[inherited attached own other])
    end
    expect(result).to eq %w[inherited attached own]
    expect(described_class.open(path, &:approximate_count)).to eq 3
  end

  it "ends a race to create it with one filter" do
    race(8) { |index| described_class.open(path, capacity: 100_000) { _1.add(index).m } }
    expect(described_class.load(path).select_included(0..7)).to eq [*0..7]
    expect([Dir.children(directory), sealed?(path)]).to eq [%w[seen.bloom], true]
  end

  {
    "add?" => ->(filter, all) { all.select { |key| filter.add?(key) } },
    "add_new" => ->(filter, all) { filter.add_new(all) },
    "add_lines" => ->(filter, all) { [].tap { |won| filter.add_lines(StringIO.new(all.join("\n"))) { won << _1 } } }
  }.each do |name, add|
    it "has one winner for each key when processes race to #{name}" do
      all = keys(200_000)
      described_class.open(path, capacity: all.size, error_rate: 1e-9) do |filter|
        expect(race(4) { add.call(filter, all) }.flatten.sort).to eq all.sort
        expect(filter).to eq described_class.new(capacity: all.size, error_rate: 1e-9).tap { _1.add_all(all) }
        expect(filter.fill_ratio).to eq filter.dup.fill_ratio
      end
    end
  end

  it "calls a key new when two of its probes hit one bit" do
    described_class.new(3, 8).save(path)
    described_class.open(path) { |filter| expect((1..50).map { |key| filter.clear.add?(key) }).to all be filter }
  end

  it "loses no key whose add had returned, and blocks no one, after kill -9" do
    described_class.open(path, capacity: 5_000_000).close
    5.times do |round|
      added = kill_after(round * 0.005) do |pipe|
        filter = described_class.open(path)
        (0..).each { |index| filter.add("#{round}-#{index}") && pipe.write(".") }
      end
      described_class.open(path) do |filter|
        expect(filter.select_included(keys(added.size, "#{round}-")).size).to eq added.size
        expect(filter.fill_ratio).to eq filter.dup.fill_ratio
      end
    end
    expect(sealed?(path)).to be true
  end

  it "counts all the processes' keys towards FullError" do
    described_class.open(path, capacity: 3000) do |filter|
      3.times { |part| in_child { filter.add_all(keys(1000, "#{part}-")) }.call }
      expect { filter.add_all(keys(1000)) }.to raise_error(BloomFilter::FullError)
    end
  end

  it "refuses parameters that disagree with the file" do
    described_class.open(path, capacity: 1000, error_rate: 0.001, seed: 5).close
    [{ capacity: 1001, error_rate: 0.001, seed: 5 }, { capacity: 1000 }, { seed: 0 }, { error_rate: 1e-4 },
     { trim: true }].each do |options|
      expect do
        described_class.open(path, **options)
      end.to raise_error(BloomFilter::IncompatibleError, /the stored filter has/)
    end
    expect(sealed?(path)).to be true
    expect(described_class.open(path, error_rate: 1/1000r)).to have_attributes(capacity: 1000, seed: 5)
    expect { described_class.open(path, size: 1) }.to raise_error(ArgumentError, /unknown keyword/)
    expect { described_class.open(path_to("missing")) }.to raise_error(Errno::ENOENT)
  end

  it "reserves its disk space, and leaves nothing if there is none", :linux do
    described_class.open(path, capacity: 5_000_000) do |filter|
      expect(File.stat(path).blocks * 512).to be >= filter.bytesize
    end
    creating = in_child do
      trap("XFSZ", "IGNORE")
      Process.setrlimit(:FSIZE, 1000)
      described_class.open(path_to("too large"), capacity: 100_000)
    end
    expect(&creating).to raise_error(Errno::EFBIG)
    expect(Dir.children(directory)).to eq %w[seen.bloom]
  end

  it "refuses a save onto a file that is open for writing" do
    described_class.open(path, capacity: 1000) do |filter|
      expect { filter.save(path) }.to raise_error(IOError, /open for writing/)
      expect(&in_child { described_class.new(10).save(path) }).to raise_error(IOError, /open for writing/)
      expect(described_class.load(path)).to eq filter.flush
    end
    expect { described_class.new(10).save(path) }.to change { File.size(path) }.to(136)
  end

  it "raises IOError after close" do
    filter = described_class.open(path, capacity: 1000)
    expect([filter.close, filter.close, filter.closed?, filter.inspect]).to eq [nil, nil, true, "#<BloomFilter closed>"]
    [[:add, "a"], [:include?, "a"], [:add_all, []], [:flush], [:dup], [:to_bytes], [:clear], [:m]].each do |call|
      expect { filter.public_send(*call) }.to raise_error(IOError, /closed/)
    end
  end

  it "seals the file only when the last writer leaves" do
    gate, opener = IO.pipe
    filter = described_class.open(path, capacity: 1000)
    child = in_child { opener.close || (gate.read && filter.add("late").close) }
    filter.close
    expect(sealed?(path)).to be false
    opener.close
    child.call
    expect([sealed?(path), described_class.load(path).include?("late")]).to eq [true, true]
  end

  it "follows a relative path through links, and seals it from another directory" do
    FileUtils.mkdir_p([path_to("inner"), path_to("elsewhere")])
    File.symlink(path_to("inner"), path_to("elsewhere/link"))
    Dir.chdir(path_to("elsewhere")) { described_class.open("link/../seen.bloom", capacity: 9) }.close
    expect(sealed?(path)).to be true
  end

  it "opens and loads while other writers come and go" do
    described_class.open(path, capacity: 2_000_000).close
    found = race(4) do |index|
      Array.new(40) do |round|
        next described_class.load(path).m if index.odd?

        described_class.open(path) { |filter| filter.add("#{index}-#{round}").m }
      end
    end
    expect(found.flatten.uniq.size).to eq 1
    expect(described_class.load(path).approximate_count).to eq 80
  end

  it "reads a read-only file, and refuses to write it" do
    (described_class.new(capacity: 1000) << "a").save(path)
    File.chmod(0o444, path)
    File.chmod(0o755, directory)
    answers = in_unprivileged_child do
      described_class.open(path, readonly: true) do |filter|
        calls = [[:add, "b"], [:add?, "a"], [:add_all, %w[b]], [:clear], [:merge, filter.dup << "b"]]
        [filter.select_included(%w[a b]), calls.map { |call| outcome { filter.public_send(*call) }.class }.uniq]
      end
    end
    expect(answers.call).to eq [%w[a], [IOError]]
    expect(sealed?(path)).to be true
  end

  it "merges into the file" do
    local = described_class.new(capacity: 1000).tap { _1.add_all(1..500) }
    described_class.open(path, capacity: 1000) do |filter|
      expect(filter.merge(local)).to eq(local).and have_attributes(fill_ratio: local.fill_ratio)
    end
    expect([described_class.load(path).to_bytes, sealed?(path)]).to eq [local.to_bytes, true]
  end
end
