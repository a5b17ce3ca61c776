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

  let(:probes) { Golden::KEYS + keys(3000, "absent") }

  Golden::FILTERS.merge(Golden::SAVED_IN_FORMAT_2).each_key do |name|
    it "opens the golden #{name} file, and still writes it byte for byte" do
      filter = BloomFilter.load(Golden.path(name), clock: Golden::CLOCK)
      expect(filter.select_included(Golden::KEYS)).to eq Golden::KEYS
      expect(Golden.build(name).to_bytes == File.binread(Golden.path(name))).to be true
      expect(read_independently(Golden.path(name), probes)).to eq filter.select_included(probes)
    end
  end

  Golden::MAPPED.each_key do |name|
    it "opens the golden #{name} file, and still writes it byte for byte" do
      filter = BloomFilter.load(Golden.path(name), clock: Golden::CLOCK)
      expect(filter.select_included(Golden::KEYS)).to eq Golden::KEYS
      Golden.map(name, path_to(name))
      expect(FileUtils.identical?(path_to(name), Golden.path(name))).to be true
      expect(read_independently(Golden.path(name), probes)).to eq filter.select_included(probes)
    end
  end

  (Golden::FILTERS.keys + Golden::SAVED_IN_FORMAT_2.keys + Golden::MAPPED.keys).each do |name|
    it "shares the golden #{name} file, and lets it grow if it can" do
      FileUtils.cp(Golden.path(name), path = path_to(name))
      added = BloomFilter.open(path, clock: Golden::CLOCK) do |filter|
        filter.on_full = :grow if filter.capacity && !filter.is_a?(BloomFilter::Counting)
        keys(filter.on_full == :grow ? 20_000 : 9, "more").tap { filter.merge(_1) }.last(9)
      end
      expect(read_independently(path, Golden::KEYS + added)).to eq Golden::KEYS + added
    end
  end

  it "stays in version 1, which the first release reads, unless it needs more" do
    BloomFilter.open(path_to("open"), capacity: 99) { _1.add("a").clear.merge(_1.dup).rebuild { nil } }
    expect(File.binread(path_to("open"), 1, 7)).to eq "\1"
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
    bytes[12, 4] = [Zlib.crc32(bytes[0, 12] + bytes[16, 40] + bytes[64, 56])].pack("V")
    code = "begin; BloomFilter.from_bytes($stdin.binmode.read); rescue => e; print e.message; end"
    message = script(code, stdin_data: bytes, binmode: true, rlimit_as: 2**31)
    expect(message).to eq "truncated filter: 136 bytes of #{(2**33) + 128}"
  end
end
