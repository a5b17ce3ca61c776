# frozen_string_literal: true

require_relative "support/golden"

RSpec.describe "The file format" do
  # Debian's xxhash module is for Debian's Python, which need not be the first on the PATH.
  def read_independently(path, keys)
    output, status = Open3.capture2("/usr/bin/python3", "#{__dir__}/support/reader.py", path,
                                    stdin_data: keys.join("\n"))
    status.success? ? output.lines(chomp: true) : raise("the reader failed")
  end

  def flip(bytes, bit) = bytes.dup.tap { |copy| copy.setbyte(bit / 8, copy.getbyte(bit / 8) ^ (1 << (bit % 8))) }

  let(:probes) { Golden::KEYS + keys(3000, "absent") }

  Golden::FILTERS.each_key do |name|
    it "opens the golden #{name} file, and still writes it byte for byte" do
      filter = BloomFilter.load(Golden.path(name), clock: Golden::CLOCK)
      expect(filter.select_included(Golden::KEYS)).to eq Golden::KEYS
      expect(Golden.build(name).to_bytes == File.binread(Golden.path(name))).to be true
      expect(read_independently(Golden.path(name), probes)).to eq filter.select_included(probes)
    end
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
     BloomFilter::Expiring.new(capacity: 5, window: 9)].each do |filter|
      bytes = filter.tap { filter.add_all(1..4) }.to_bytes
      damaged = Array.new(bytes.size * 8) { |bit| flip(bytes, bit) } + Array.new(bytes.size) { |size| bytes[0, size] }
      expect(damaged.map { |bad| outcome { BloomFilter.from_bytes(bad) } }).to all be_a(BloomFilter::FormatError)
    end
  end

  it "allocates nothing for a header that claims a huge size" do
    bytes = BloomFilter.new(64).to_bytes
    bytes[64, 8] = [2**36].pack("Q<")
    bytes[12, 4] = [Zlib.crc32(bytes[0, 12] + bytes[16, 40] + bytes[64, 56])].pack("V")
    code = "begin; BloomFilter.from_bytes($stdin.binmode.read); rescue => e; print e.message; end"
    message = script(code, stdin_data: bytes, binmode: true, rlimit_as: 2**31)
    expect(message).to eq "truncated filter: 136 bytes of #{(2**33) + 128}"
  end
end
