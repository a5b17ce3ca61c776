# frozen_string_literal: true

RSpec.describe BloomFilter, "#add_lines, when its block leaves early" do
  let(:filter) { described_class.new(capacity: 50_000, error_rate: 1e-9) }
  let(:lines) { keys(30_000) }
  let(:bytes) { lines.join("\r\n") }

  def file_of(bytes) = File.open(file_with(bytes), "rb")

  def pipe_of(bytes) = IO.popen(["cat", file_with(bytes)], "rb")

  def reader_of(bytes)
    io = StringIO.new(bytes)
    Object.new.tap { |reader| reader.define_singleton_method(:read) { |length, buffer| io.read(length, buffer) } }
  end

  def take(io, count, **reading)
    [].tap { |taken| filter.add_lines(io, **reading) { |line| break if (taken << line).size == count } }
  end

  plain = {
    "a File" => -> { file_of(bytes) }, "a pipe" => -> { pipe_of(bytes) }, "a StringIO" => -> { StringIO.new(bytes) },
    "a GzipReader" => -> { Zlib::GzipReader.new(file_of(Zlib.gzip(bytes))) }
  }
  others = {
    "an object with only read" => -> { reader_of(bytes) },
    "a File of gzip" => -> { file_of(compress("gzip", bytes)) },
    "a pipe of zstd" => -> { pipe_of(compress("zstd", bytes)) },
    "a StringIO of xz" => -> { StringIO.new(compress("xz", bytes)) },
    "a File with CR line ends" => -> { file_of(lines.join("\r")) },
    "a pipe with CR line ends" => -> { pipe_of(lines.join("\r")) }
  }

  plain.each do |name, source|
    it "leaves #{name} just after the last line that it yielded" do
      io = instance_exec(&source)
      expect([take(io, 1), io.gets, take(io, 20_000)]).to eq [%w[key0], "key1\r\n", lines[2, 20_000]]
      expect(io.read == lines[20_002..].join("\r\n")).to be true
    end
  end

  plain.merge(others).each do |name, source|
    it "goes on with the next line of #{name}" do
      io = instance_exec(&source)
      random = Random.new(1)
      taken = Array.new(30) { take(io, [1, 2, random.rand(1..1500)].sample(random:)) }.flatten
      expect { filter.add_lines(io) { |line| raise IndexError if taken << line } }.to raise_error(IndexError)
      filter.add_lines(io, into: rest = StringIO.new)
      expect([taken + rest.string.lines(chomp: true) == lines, filter.num_set]).to eq [true, lines.size]
    end
  end

  ["\xFF\xFEa\nb", "\xEF\xBB\xBFa\nb", "\x1F\x8B\x08\nb", "%PDF-1.4\nb", "\n\0b", "a\rb"].map(&:b).each do |rest|
    it "does not take #{rest.inspect} for the start of a file when it goes on" do
      io = StringIO.new("first\n#{rest}")
      expect((take(io, 1) + take(io, 9)).map(&:b)).to eq ["first", *rest.split("\n")]
    end
  end

  it "leaves a table with no header just after its row, and goes on with the delimiter that it found" do
    io = file_of("a;1\nb;2\nsep=,\nc,d,e;3\n")
    reading = { format: :csv, header: false, key: 1 }
    expect([take(io, 2, **reading), io.pos, take(io, 9, **reading)]).to eq [%w[a;1 b;2], 8, ["sep=,", "c,d,e;3"]]
    expect(filter).to include "c,d,e"
  end

  {
    ["a\nb", "c\n", Zlib.gzip("d\n")] => {}, %W[a\rb\rc d\n] => {},
    %W[a\nb\n c\n d\n] => { format: :csv, header: false }, %W[id\na\nb\n id\nc\n id\nd\n] => { format: :csv }
  }.each do |files, reading|
    it "goes on through the files #{files} of ARGF" do
      io = ARGF.class.new(*files.each_with_index.map { |bytes, index| file_with(bytes, index.to_s) })
      expect(Array.new(4) { take(io, 1, **reading) }.flatten).to eq %w[a b c d]
    end
  end

  { "\uFEFFid;v\n1;a\n" => { key: "id" }, "\uFEFFa;1\r\n" => { header: false, delimiter: ";" } }.each do |text, reading|
    it "keeps the mark of #{text.inspect} through a Timeout and a failed write" do
      reader, writer = IO.pipe
      into = StringIO.new
      writer << text.lines.first
      failing = StringIO.new.tap(&:close)
      expect { Timeout.timeout(0.02) { filter.add_lines(reader, format: :csv, into: failing, **reading) } }
        .to raise_error(/execution expired|not opened/)
      (writer << text.lines.drop(1).join).close
      filter.add_lines(reader, format: :csv, into:, **reading)
      expect(into.string.b).to eq text.b
    end
  end

  # As a Timeout does that comes just as a read returns.
  def interrupt_reads(io)
    reads = 0
    io.define_singleton_method(:readpartial) do |*arguments|
      super(*arguments).tap { Thread.current.raise(Timeout::Error) if (reads += 1).odd? && reads < 30 }
    end
    io
  end

  plain.merge(others).except("an object with only read").each do |name, source|
    it "loses nothing of #{name} to interrupts within its reads" do
      io = interrupt_reads(instance_exec(&source))
      taken = []
      interrupts = 0
      begin
        filter.add_lines(io) { |line| taken << line }
      rescue Timeout::Error
        interrupts += 1
        retry
      end
      expect([taken == lines, interrupts]).to match [true, be_positive]
    end
  end

  plain.except("a GzipReader").each do |name, source|
    it "loses nothing of #{name} to a signal handler that raises just after a read" do
      io = instance_exec(&source)
      reads = 0
      handler = TracePoint.new(:c_return) do |trace|
        raise Interrupt if %i[readpartial read_once].include?(trace.method_id) && (reads += 1).odd? && reads < 30
      end
      taken = []
      begin
        handler.enable { filter.add_lines(io) { |line| taken << line } }
      rescue Interrupt
        retry
      end
      expect([taken == lines, reads]).to match [true, be > 2]
    end
  end

  it "can be interrupted on an idle pipe, and goes on within a line" do
    IO.pipe do |reader, writer|
      writer.write("ab")
      expect { Timeout.timeout(0.05) { take(reader, 1) } }.to raise_error(Timeout::Error)
      writer.write("c\n")
      expect(take(reader, 1)).to eq %w[abc]
    end
  end

  it "keeps a compressed IO from its end while it has lines to come" do
    io = file_of(Zlib.gzip("a\nb\nc\n"))
    expect(Array.new(3) { take(io, 1) unless io.eof? }).to eq [%w[a], %w[b], %w[c]]
  end

  it "starts afresh on a compressed IO that was rewound" do
    io = file_of(Zlib.gzip("a\nb\nc\n"))
    take(io, 2)
    expect(filter.clear.add_lines(io.tap(&:rewind))).to eq 3
  end
end
