# frozen_string_literal: true

require "socket"

RSpec.describe BloomFilter, "#add_lines" do
  let(:filter) { BloomFilter.new(capacity: 400_000, error_rate: 1e-9) }

  def lines_of(source) = [].tap { |lines| filter.clear.add_lines(source) { |line| lines << line.b } }

  def trickle(text, size)
    io = StringIO.new(text)
    Object.new.tap { |source| source.define_singleton_method(:read) { |_, buffer| io.read(size, buffer) } }
  end

  {
    "" => [], "\n" => [""], "a" => %w[a], "a\nb\n" => %w[a b], "a\r\nb\r\n" => %w[a b], "a\r\nb" => %w[a b],
    "\xEF\xBB\xBFa\nb" => %w[a b], "\xEF\xBB\xBF" => [], "\xEF\xBB\xBF\r\n" => [""], "a\n\n\r\nb\n" => ["a", "", "b"],
    "a\n\xEF\xBB\xBFa\n" => ["a", "\xEF\xBB\xBFa"], " a\t\na\rb\nc\r\r\n" => [" a\t", "a\rb", "c\r"],
    "a\0b\n\xFF\xFE\n" => ["a\0b", "\xFF\xFE"]
  }.each do |text, expected|
    it "splits #{text.inspect}, wherever the chunks end", :gc do
      expect([file_with(text), trickle(text, 1), trickle(text, 2)].map { lines_of(_1) }).to all eq expected.map(&:b)
    end
  end

  it "reads paths and every sort of IO", :gc do
    pipe = IO.popen(["printf", 'a\nb\n'])
    gzip = Zlib.gzip("a\nb\n")
    sources = [Pathname(file_with("a\nb")), pipe, Zlib::GzipReader.new(StringIO.new(gzip)), file_with(gzip, "in.gz")]
    expect(sources.map { lines_of(_1) }).to all eq %w[a b]
    expect(pipe).not_to be_closed
  end

  it "reads a named pipe and a socket to their ends" do
    File.mkfifo(path = path_to("pipe"))
    socket, peer = UNIXSocket.pair
    writer = Thread.new { [peer, File.open(path, "w")].each { |io| io.write("a\nb") && io.close } }
    expect([filter.add_lines(path), lines_of(socket)]).to eq [2, %w[a b]]
    writer.join
  end

  it "goes on from an IO's position, and yields its encoding", :gc do
    File.open(file_with("header\ncaf\xE9\n"), "r:ISO-8859-1") do |file|
      file.gets
      expect { |block| filter.add_lines(file, &block) }.to yield_successive_args("café".encode("ISO-8859-1"))
    end
  end

  it "survives a block that compacts the heap", :gc do
    seen = []
    filter.add_lines(StringIO.new(keys(5).join("\n"))) { |line| seen << line if GC.compact }
    expect(seen).to eq keys(5)
  end

  it "keeps ARGF's files apart" do
    files = ["a\nb", "", "\xEF\xBB\xBFc\n", "a"].each_with_index.map { |text, index| file_with(text, "#{index}.txt") }
    expect(lines_of(ARGF.class.new(*files))).to eq %w[a b c]
  end

  it "gives the same bits from a large file as from single adds" do
    random = Random.new(3)
    lines = Array.new(150_000) { random.bytes(random.rand(40)).delete("\r\n") }.unshift("first")
    path = file_with("\xEF\xBB\xBF".b + lines.join("\r\n"))
    [described_class.new(capacity: 150_000), described_class.new(1_000_003, 3, 9),
     described_class.new(1_000_003, 3, hash: :crc32), BloomFilter::Scalable.new(error_rate: 1e-9)].each do |empty|
      threaded, plain, single = Array.new(3) { empty.dup }
      count = lines.count { |line| single.add?(line) }
      expect([threaded.add_lines(path), File.open(path) { plain.add_lines(_1) }]).to all eq count
      expect([threaded, plain]).to all eq(single).and have_attributes(num_set: lines.size)
    end
  end

  it "stops at the line that finds the filter full" do
    small, single = Array.new(2) { described_class.new(capacity: 50_000) }
    expect { small.add_lines(file_with(keys(200_000).join("\n"))) }.to raise_error(BloomFilter::FullError)
    expect { keys(200_000).each { |key| single << key } }.to raise_error(BloomFilter::FullError)
    expect(small).to eq single
  end

  it "reads UTF-16 that has its mark, or whose IO names it, as UTF-8" do
    %w[UTF-16LE UTF-16BE].each do |encoding|
      marked, bare = ["\uFEFF", ""].map { |mark| "#{mark}één\r\ntwo\r\n".encode(encoding) }
      opened = [marked, bare].map { |bytes| File.open(file_with(bytes, bytes.size.to_s), "rb:#{encoding}") }
      [file_with(marked), file_with(Zlib.gzip(marked), "zipped"), *opened].each do |source|
        expect { |block| filter.clear.add_lines(source, &block) }.to yield_successive_args("één", "two")
      end
    end
  end

  it "names UTF-32, and UTF-16 with no mark" do
    { "UTF-16LE" => "", "UTF-16BE" => "", "UTF-32LE" => "\uFEFF", "UTF-32BE" => "\uFEFF" }.each do |encoding, mark|
      path = file_with("#{mark}one\r\ntwo\r\n".encode(encoding))
      expect { filter.add_lines(path) }.to raise_error(BloomFilter::FormatError, /#{encoding[0, 6]}/)
    end
    expect(filter).to be_empty
  end

  it "names UTF-16 with no mark, whatever its first line" do
    %w[UTF-16LE UTF-16BE].product(["1\n2\n", "\na\n", "é\r\n", "日本\n語\n"]).each do |encoding, text|
      expect { filter.add_lines(file_with(text.encode(encoding))) }.to raise_error(BloomFilter::FormatError, /UTF-16/)
    end
  end

  it "writes to an IO that has an encoding" do
    %w[rb r:UTF-8 r:US-ASCII].each do |mode|
      File.open(file_with("café\n\xFF\n"), mode) do |source|
        File.open(path_to("out"), "w:UTF-8") { |into| filter.clear.add_lines(source, into:) }
      end
      expect(File.binread(path_to("out"))).to eq "café\n\xFF\n".b
    end
  end

  it "lets a writer keep its Strings" do
    [true, false].each do |claim|
      into = [].tap { |queue| queue.singleton_class.alias_method(:write, :push) }
      filter.clear.add_lines(StringIO.new(text(1..100_000)), into:, claim:)
      expect([into.size, into.join == text(1..100_000)]).to match [be > 1, true]
    end
  end

  [[BloomFilter, {}], [BloomFilter::Counting, {}], [BloomFilter::Expiring, { window: 1e9 }],
   [BloomFilter::Expiring, { window: 1e9, renew: false }]].each do |kind, options|
    it "writes no line that a #{kind} with #{options} has no room for" do
      small = kind.new(capacity: 1000, error_rate: 1e-9, on_full: :raise, **options)
      path = file_with(text(1..5000))
      into = StringIO.new
      2.times { expect { small.add_lines(path, into:) }.to raise_error(BloomFilter::FullError) }
      expect(into.string).to eq(text(small.select_included(1..5000))).and include("\n1000\n")
    end
  end

  {
    "fixed" => -> { BloomFilter.new(capacity: 20_000, error_rate: 0.05) },
    "large" => -> { BloomFilter.new(capacity: 1_000_000, error_rate: 0.3) },
    "overfull" => -> { BloomFilter.new(capacity: 3000, error_rate: 1e-9, on_full: :continue) },
    "growing" => -> { BloomFilter.new(capacity: 500, error_rate: 0.1, on_full: :grow) },
    "scalable" => -> { BloomFilter::Scalable.new(capacity: 500, error_rate: 0.2) },
    "counting" => -> { BloomFilter::Counting.new(capacity: 20_000, error_rate: 0.05) },
    "expiring" => -> { BloomFilter::Expiring.new(capacity: 5000, error_rate: 0.2, window: 1e9, on_full: :grow) },
    "classic" => -> { BloomFilter.new(50_000, 3) },
    "CRC-32" => -> { BloomFilter.new(50_000, 3, hash: :crc32) },
    "custom" => -> { BloomFilter.new(5000, 2, hash: ->(key) { [key.to_i * 31, key.to_i / 3] }) }
  }.each do |name, make|
    it "writes the lines that single adds call new to a #{name} filter, false positives too" do
      random = Random.new(4)
      numbers = Array.new(25_000) { random.rand(30_000) }
      new = (single = make.call).then { numbers.select { |number| single.add?(number) } }
      make.call.add_lines(file_with(text(numbers)), into: into = StringIO.new)
      expect([new.size < numbers.uniq.size, into.string == text(new)]).to eq [true, true]
    end
  end

  it "writes the lines that a block gets while it renews an earlier period's keys" do
    picked = [nil, StringIO.new].map do |into|
      now = 0
      recent = BloomFilter::Expiring.new(capacity: 900, error_rate: 0.3, window: 10, on_full: :grow, clock: -> { now })
      recent.add_all(1..900)
      now = 6
      lines = []
      recent.add_lines(StringIO.new(text(1..3000)), into:, &(lines.method(:<<) unless into))
      into&.string || text(lines)
    end
    expect(picked.uniq.size).to eq 1
  end

  it "needs no room for the lines that an older layer of the same period has" do
    recent = BloomFilter::Expiring.new(capacity: 10, error_rate: 1e-9, window: 1e9, on_full: :grow).merge(1..100)
    recent.on_full = :raise
    expect { recent.add_all(1..100_000) }.to raise_error(BloomFilter::FullError)
    expect(recent.add_lines(StringIO.new(text(1..100)), into: StringIO.new)).to eq 0
  end

  it "writes the lines that it claimed before a custom hash raised" do
    custom = described_class.new(1000, 1, hash: ->(key) { [Integer(key)] })
    into = StringIO.new
    expect { custom.add_lines(StringIO.new("1\n2\nx\n3\n"), into:, claim: true) }.to raise_error(ArgumentError)
    expect([into.string, custom.select_included(1..3)]).to eq ["1\n2\n", [1, 2]]
  end

  it "gives a custom hash a line as a single add gives it that key" do
    custom = described_class.new(1_000_003, 1, hash: ->(key) { [key.codepoints.sum] })
    custom.add_lines(file_with("é\n"))
    expect(custom.include?("é")).to be true
  end

  it "takes a line of 64 MiB, and refuses a longer one after adding those before" do
    longest = "x" * (64 << 20)
    expect(filter.add_lines(StringIO.new("#{longest}\r\n"))).to eq 1
    [file_with("a\n#{longest}y\n"), "/dev/zero"].each do |source|
      expect { filter.add_lines(source) }.to raise_error(BloomFilter::FormatError, /longer than 64 MiB/)
    end
    expect(filter.select_included(["a", longest]).size).to eq 2
  end

  it "writes to into: the lines that it claimed before it was full" do
    small = described_class.new(capacity: 1000, error_rate: 1e-9)
    into = StringIO.new
    expect { small.add_lines(file_with(text(keys(5000))), into:, claim: true) }.to raise_error(BloomFilter::FullError)
    expect(into.string).to eq(text(small.select_included(keys(5000)))).and include("key999\n")
  end

  describe BloomFilter::Lines do
    it "keeps every byte of records with another terminator" do
      expect(lines_of(described_class.new(StringIO.new("a\r\n;;b"), terminator: ";"))).to eq ["a\r\n", "", "b"]
      ["", "\r\n", "é", 0].each do |terminator|
        expect { described_class.new("path", terminator:) }.to raise_error(ArgumentError, /one byte/)
      end
    end

    it "tells how far it has read, and the share of a file" do
      path = file_with(text(keys(90_000)))
      lines = described_class.new(path)
      expect(lines).to have_attributes(bytes_read: 0, progress: nil)
      shares = []
      filter.add_lines(lines) { shares |= [lines.progress] }
      expect(shares).to eq(shares.sort).and start_with(be < 0.5).and end_with(1.0)
      expect(lines.bytes_read).to eq File.size(path)
    end

    it "knows a compressed file by its content" do
      paths = [file_with(Zlib.gzip("a"), "a.txt"), file_with("BZ-1001\n", "b.bz2"), file_with("", "empty")]
      expect(paths.map { described_class.compressed?(_1) }).to eq [true, false, false]
    end
  end

  describe BloomFilter::DistinctLines do
    it "is exact for few lines, over all its sources" do
      expect(subject.at_most).to eq 0
      subject.add(file_with(text(1..40_000))).add(StringIO.new(Zlib.gzip(text(20_001..65_535))))
      expect(subject.add(BloomFilter::Lines.new(StringIO.new("1\0x"), terminator: "\0")).at_most).to eq 65_536
    end

    it "is a little high for many" do
      [70_000, 400_000].each do |count|
        expect(subject.add(StringIO.new(text(1..count))).at_most).to be_between(count, count * 1.06)
      end
    end
  end

  it "refuses what is not a source" do
    expect { filter.add_lines(path_to("missing")) }.to raise_error(Errno::ENOENT)
    expect { filter.add_lines("|echo a") }.to raise_error(Errno::ENOENT)
    expect { filter.add_lines(directory) }.to raise_error(Errno::EISDIR)
    expect { filter.add_lines(%w[a]) }.to raise_error(TypeError, /path or an IO/)
  end
end
