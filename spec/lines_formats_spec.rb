# frozen_string_literal: true

RSpec.describe BloomFilter, "#add_lines, on what is not plain text" do
  let(:filter) { described_class.new(capacity: 200_000, error_rate: 1e-9) }

  def count(source) = filter.clear.add_lines(source)

  def lines_of(bytes) = [].tap { |lines| filter.clear.add_lines(file_with(bytes)) { |line| lines << line } }

  shared_examples "a compressed format" do |format|
    let(:stream) { compress(format, text(1..20_000)) }

    it "is known by its content, whatever its name or source" do
      sources = ["input", "input.txt", "input.GZ", "input.zst"].map { |name| file_with(stream, name) }
      expect([*sources, StringIO.new(stream)].map { count(_1) }).to all eq 20_000
      expect(IO.popen(["cat", sources.first]) { count(_1) }).to eq 20_000
      expect(filter.select_included(1..20_000).size).to eq 20_000
    end

    it "is read to the end of joined streams, past empty ones and zeros" do
      joined = [stream, compress(format, ""), compress(format, "sp"), "\0" * 4, compress(format, "lit\n"), "\0" * 999]
      expect(count(file_with(joined.join))).to eq 20_001
      expect(filter.include?("split")).to be true
    end

    it "is read from a file that is large enough for a second thread" do
      random = Random.new(1)
      path = file_with(compress(format, text(Array.new(2000) { random.bytes(50).unpack1("H*") })) * 12)
      expect([File.size(path), count(path), filter.num_set]).to match [be > 2**20, 2000, 24_000]
    end

    it "is refused when truncated, damaged or followed by junk" do
      damaged = stream.dup.tap { |bytes| bytes.setbyte(bytes.size / 2, bytes.getbyte(bytes.size / 2) ^ 1) }
      [stream.chop, stream[0, stream.size / 2], stream + stream[0, 2], damaged, "#{stream}junk\n"].each do |bytes|
        expect { count(file_with(bytes)) }.to raise_error(BloomFilter::FormatError, /#{format}/)
      end
    end

    it "is refused when it was compressed twice" do
      expect { count(file_with(Zlib.gzip(stream))) }.to raise_error(BloomFilter::FormatError, /twice/)
    end
  end

  Helpers::COMPRESSORS.each { |format| describe(format) { include_examples "a compressed format", format } }

  it "reads zstd with the longest window" do
    expect(count(file_with(Open3.capture2("zstd", "--long=31", stdin_data: text(1..9), binmode: true).first))).to eq 9
  end

  it "refuses plain text whose name says that it is compressed" do
    expect { count(file_with("plain text\n", "input.gz")) }.to raise_error(BloomFilter::FormatError, /gzip/)
  end

  ["BZ-1001\nBZ-1002\n", "a", "BZh", "BZh91AY\n", "PK\n", "PAR1\n", "Obj", "(", "7z\n", "x^2\n"].each do |input|
    it("takes #{input.inspect} for text") { expect(lines_of(input)).to eq input.lines(chomp: true) }
  end

  it "does not wait on a pipe for more than one short line" do
    IO.pipe do |reader, writer|
      writer.write("B\n")
      expect(Timeout.timeout(Processes::PATIENCE) { filter.add_lines(reader) { |line| break line } }).to eq "B"
    end
  end

  {
    "PK\x03\x04\x14\0" => /zip/, "PAR1\x15\x04" => /Parquet/, "SQLite format 3\0" => /SQLite/, "%PDF-1.7\n" => /PDF/,
    "\x89PNG\r\n\x1A\n" => /PNG/, "\x04\x22\x4D\x18" => /LZ4/, "#{"name".ljust(257, "\0")}ustar\0" => /tar/,
    Zlib.deflate("a\n" * 99) => /zlib/,
    "a\0b\0" => /UTF-16/, "one\0two\0" => /NUL/, BloomFilter.new(64).to_bytes => /Bloom filter.*merge/
  }.each do |bytes, name|
    it "refuses an input as #{name.source}, compressed or not, and adds nothing" do
      [bytes, Zlib.gzip(bytes)].each do |input|
        expect { filter.add_lines(file_with(input)) }.to raise_error(BloomFilter::FormatError, name)
      end
      expect(filter).to be_empty
    end
  end

  it "ends lines at CR in a file that has no LF" do
    expect(["a\rb\ra\r", "\uFEFFa\rb", Zlib.gzip("a\rb\r")].map { lines_of(_1) }).to all eq %w[a b]
    expect(count(file_with(keys(150_000).join("\r")))).to eq 150_000
  end
end
