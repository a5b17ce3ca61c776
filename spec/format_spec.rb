# frozen_string_literal: true

require_relative "support/golden"

RSpec.describe "The file format" do
  # Debian's xxhash module is for Debian's Python, which need not be the first on the PATH.
  def read_independently(path, keys)
    output, status = Open3.capture2("/usr/bin/python3", "#{__dir__}/support/reader.py", path,
                                    stdin_data: keys.join("\n"), binmode: true)
    status.success? ? output.lines(chomp: true).map { _1.force_encoding("UTF-8") } : raise("the reader failed")
  end

  def flip(bytes, bit) = bytes.dup.tap { |copy| copy.setbyte(bit / 8, copy.getbyte(bit / 8) ^ (1 << (bit % 8))) }

  # A small scalable filter of formats 1 and 2 has larger layers than its keys give today.
  def write_again(golden, name, path)
    return BloomFilter.load(golden).merge(Golden::KEYS).save(path) if golden.match?(/format-[12].*scalable/)

    Golden::MAPPED.key?(name) ? Golden.map(name, path) : Golden.build(name).save(path)
  end

  let(:probes) { Golden::KEYS + keys(3000, "absent") }

  Dir["#{__dir__}/fixtures/format-*/*.bloom"].each do |golden|
    name = File.basename(golden, ".bloom")

    describe "of the golden file #{golden[/format-.*/]}" do
      let(:path) { path_to(name) }

      it "opens, and has the cells that its keys still give" do
        filter = BloomFilter.load(golden, clock: Golden::CLOCK)
        write_again(golden, name, path)
        expect(filter.select_included(Golden::KEYS)).to eq Golden::KEYS
        expect(BloomFilter.load(path, clock: Golden::CLOCK).to_bytes == filter.to_bytes).to be true
        expect([golden, path].map { read_independently(_1, probes) }).to all eq filter.select_included(probes)
      end

      it "is shared, with a reader that came first, and grows if it can", unless: Golden::STATIC.key?(name) do
        FileUtils.cp(golden, path)
        reader = BloomFilter.open(path, readonly: true, clock: Golden::CLOCK)
        added = BloomFilter.open(path, clock: Golden::CLOCK) do |filter|
          filter.on_full = :grow if filter.capacity && !filter.is_a?(BloomFilter::Counting)
          keys(filter.on_full == :grow ? 20_000 : 9, "more").tap { filter.merge(_1) }.last(9)
        end
        all_keys = Golden::KEYS + added
        expect([read_independently(path, all_keys), reader.select_included(all_keys)]).to all eq all_keys
      end
    end
  end

  Golden::SAVED_IN_FORMAT_2.each_key do |name|
    it "still writes the golden #{name} file byte for byte" do
      expect(Golden.build(name).to_bytes == File.binread(Golden.path(name))).to be true
    end
  end

  Golden::STATIC.each_key do |name|
    it "still writes the golden #{name} file byte for byte" do
      expect(Golden.build(name).to_bytes == File.binread(Golden.path(name, 3))).to be true
    end
  end

  Golden::MAPPED.each_key do |name|
    it "still writes the golden #{name} file but for its stamp and its control block", :linux do
      Golden.map(name, path_to(name))
      ours, golden = [path_to(name), Golden.path(name, 3)].map { File.binread(_1) }
      control = (0...golden.size).step(64).find { golden[_1, 32].match?(/\A\0{12}[^\0].{3}\0{16}/mn) }
      expect([ours, golden].map { [_1[0...60], _1[64...control], _1[(control + 4160)..]] }.uniq.size).to eq 1
    end
  end

  it "gives the bytes of an Array key and of the key rules" do
    filter = BloomFilter.new(capacity: 9, error_rate: 1e-9, ignore_case: true, trim: true) << [" É", 12]
    key = "\xFF\2\0\0\0é\2\0\0\00012"
    expect(read_independently(path_to("f").tap { filter.save(_1) }, [key, "é12"])).to eq [key]
  end

  it "opens the golden Marshal dump" do
    dump = File.binread("#{Golden::DIRECTORY}/counting.marshal")
    expect(Marshal.load(dump)).to eq Golden.build("counting") # rubocop:disable Security/MarshalLoad
  end

  it "describes a file of several segments that is open for writing" do
    BloomFilter.open(path_to("open"), capacity: 1_000_000, error_rate: 1e-9) do |filter|
      filter.add_all(Golden::KEYS)
      expect(read_independently(path_to("open"), probes)).to eq Golden::KEYS
    end
  end

  it "refuses every truncation and every flipped bit" do
    [BloomFilter.new(100, 2), BloomFilter::Scalable.new(capacity: 1), BloomFilter::Counting.new(capacity: 5),
     BloomFilter::Expiring.new(capacity: 5, window: 9), BloomFilter.new(capacity: 1, on_full: :grow),
     BloomFilter::Expiring.new(capacity: 5, window: 9, renew: false)].each do |filter|
      bytes = filter.tap { filter.add_all(1..4) }.to_bytes
      damaged = Array.new(bytes.size * 8) { |bit| flip(bytes, bit) } + Array.new(bytes.size) { |size| bytes[0, size] }
      expect(damaged.map { |bad| outcome { BloomFilter.from_bytes(bad) } }).to all be_a(BloomFilter::FormatError)
    end
  end

  it "allocates nothing for a header that claims a huge size" do
    bytes = BloomFilter.new(64).to_bytes
    bytes[64, 8] = [2**36].pack("Q<")
    bytes[12, 4] = [Zlib.crc32(bytes[0, 12] + bytes[16, 40] + bytes[57, 3] + bytes[64, 32])].pack("V")
    code = "begin; BloomFilter.from_bytes($stdin.binmode.read); rescue => e; print e.message; end"
    message = script(code, stdin_data: bytes, binmode: true, rlimit_as: 2**31)
    expect(message).to eq "truncated filter: 136 bytes of #{(2**33) + 128}"
  end
end
