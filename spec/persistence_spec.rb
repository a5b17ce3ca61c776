# frozen_string_literal: true

require "tempfile"

RSpec.describe BloomFilter, "#save and .load" do
  let!(:path) { path_to("filter.bloom") }
  let(:old) { (described_class.new(capacity: 100) << "old").save(path) }
  let(:large) { described_class.new(capacity: 5_000_000) << "new" }

  it "stores the bits and a small header" do
    expect(old.to_bytes).to have_attributes(bytesize: old.bytesize + 128, encoding: Encoding::BINARY)
    expect(Marshal.dump(old)).to include(old.to_bytes)
  end

  it "keeps a file's mode, follows a link, and leaves nothing else" do
    old
    File.chmod(0o640, path)
    File.symlink("filter.bloom", path_to("link"))
    File.symlink("made", path_to("dangling"))
    %w[link dangling].each { |name| large.save(path_to(name)) }
    expect([described_class.load(path), described_class.load(path_to("made"))]).to all eq large
    expect([File.stat(path).mode & 0o777, File.stat(path_to("made")).mode & 0o777]).to eq [0o640, 0o666 & ~File.umask]
    expect(Dir.children(directory).to_h { [_1, File.symlink?(path_to(_1))] })
      .to eq("filter.bloom" => false, "made" => false, "link" => true, "dangling" => true)
  end

  it "leaves the old file whole when a write fails" do
    old
    saving = in_child do
      trap("XFSZ", "IGNORE")
      Process.setrlimit(:FSIZE, 1_000_000)
      large.save(path)
    end
    expect(&saving).to raise_error(Errno::EFBIG)
    expect([described_class.load(path), Dir.children(directory)]).to eq [old, %w[filter.bloom]]
  end

  it "leaves a file alone with replace: false, and has one winner in a race" do
    outcomes = race(4) { |index| outcome { described_class.new(100 + index).save(path, replace: false) }.class }
    expect(outcomes).to contain_exactly(described_class, Errno::EEXIST, Errno::EEXIST, Errno::EEXIST)
    expect { large.save(path, replace: false) }.to raise_error(Errno::EEXIST, /#{path}/)
    expect(described_class.load(path).m).to eq 100 + outcomes.index(described_class)
    expect(Dir.children(directory)).to eq %w[filter.bloom]
  end

  describe "with a stream" do
    it "writes to an open File where it stands, and reads no more than one filter" do
      File.open(path_to("stream"), "w+") do |file|
        file.write("before")
        [old, large].each { |filter| filter.save(file) }
        file.write("after")
        file.rewind
        expect([file.read(6), described_class.load(file), described_class.load(file), file.read])
          .to eq ["before", old, large, "after"]
      end
    end

    it "writes to a Tempfile, and says when that needs a rewind" do
      Tempfile.open("filter", directory) do |file|
        old.save(file)
        expect { described_class.load(file) }.to raise_error(BloomFilter::FormatError, /rewind/)
        expect([described_class.load(file.path), described_class.load(file.tap(&:rewind))]).to all eq old
      end
    end

    it "goes through a pipe and through gzip" do
      IO.pipe do |reader, writer|
        saver = Thread.new { Zlib::GzipWriter.wrap(writer) { |gzip| large.save(gzip) } }
        expect(described_class.load(Zlib::GzipReader.new(reader))).to eq large
        saver.join
      end
    end

    it "refuses one that ends early" do
      expect do
        described_class.load(StringIO.new(old.to_bytes.chop))
      end.to raise_error(BloomFilter::FormatError, /truncated/)
    end
  end

  it "lets processes race to save, and to load meanwhile" do
    sizes = race(4) do |index|
      Array.new(30) do
        described_class.new(1000 + index).save(path) && described_class.load(path).m
      end
    end
    expect(sizes.flatten).to all be_between(1000, 1003)
  end

  it "writes a valid file while another thread adds" do
    adder = Thread.new { (0..).each_slice(100) { |slice| large.add_all(slice.map { _1 % 1_000_000 }) && Thread.pass } }
    3.times { expect(described_class.load(large.save(path) && path).include?("new")).to be true }
  ensure
    adder.kill.join
  end

  it "is not changed by default encodings" do
    code = "f = BloomFilter.new(999); f.add_all(1..99); p BloomFilter.load(f.save(ARGV[0]) && ARGV[0]) == f"
    expect(ruby("-EISO-8859-1:UTF-8", "-rsbloomfilter", "-e", code, path)).to eq "true\n"
  end

  it "replaces only regular files" do
    File.mkfifo(path)
    expect { large.save(path) }.to raise_error(ArgumentError, /not a regular file/)
    expect { large.save(directory) }.to raise_error(Errno::EISDIR)
    expect { large.save(path_to("no/such")) }.to raise_error(Errno::ENOENT)
  end

  it "loads from a pipe" do
    expect(script('p BloomFilter.load("/dev/stdin").include?("old")', stdin_data: old.to_bytes,
                                                                      binmode: true)).to eq "true\n"
  end

  it "names the file and the cause when it refuses one" do
    bytes = large.tap { _1.add_all(1..100_000) }.to_bytes
    {
      "" => /truncated/, bytes[0, 100] => /truncated/, bytes[0..-2] => /truncated/, "#{bytes}x" => /trailing/,
      bytes.dup.tap { _1[5000, 1024] = "\0" * 1024 } => /checksum/, Marshal.dump(old) => /not a Bloom filter/,
      bytes.dup.tap { _1.setbyte(7, 4) } => /version 4 is newer/
    }.each do |content, cause|
      File.binwrite(path, content)
      %i[load open].each do |method|
        expect do
          described_class.public_send(method, path)
        end.to raise_error(BloomFilter::FormatError, /#{path}: .*#{cause}/)
      end
      expect(File.binread(path) == content).to be true
    end
    expect { described_class.from_bytes(nil) }.to raise_error(TypeError)
  end
end
