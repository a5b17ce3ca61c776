# frozen_string_literal: true

RSpec.describe "The 2007 extension" do
  def bits_of(filter)
    text = filter.to_s
    Enumerator.produce(text.index("1")) { |last| text.index("1", last + 1) }.take_while(&:itself)
  end

  it "has its bits reproduced by hash: :crc32" do
    JSON.parse(File.read("#{__dir__}/fixtures/crc32-vectors.json")).each do |vector|
      filter = BloomFilter.new(*vector.values_at("m", "k", "seed"), hash: :crc32) << [vector["key_hex"]].pack("H*")
      expect(bits_of(filter)).to eq vector["bits"].uniq.sort
    end
  end

  it "agrees with a pure-Ruby CRC on random keys" do
    random = Random.new(2007)
    crc = lambda do |register, key|
      key.each_byte.reduce(register) do |sum, byte|
        8.times.reduce(sum ^ byte) { |bits, _| (bits >> 1) ^ (0xedb88320 * (bits & 1)) }
      end
    end
    200.times do
      m, k, seed = [100_000, 9, 2**32].map { |limit| random.rand(1...limit) }
      key = random.bytes(random.rand(300))
      expected = Array.new(k) { |index| crc.call((seed + index) % (2**32), key) % m }
      expect(bits_of(BloomFilter.new(m, k, seed, hash: :crc32) << key)).to eq expected.uniq.sort
    end
  end

  describe "benchmark" do
    # The word list of 2007 lacked this one word.
    let(:words) { file_with(File.binread(Helpers::WEB2).sub("\nPersephone\n", "\n")) }

    def count(name, program, *arguments)
      *output, seconds = ruby("-rsbloomfilter", "-rzlib", "bench/timed.rb", program, *arguments, words,
                              chdir: Helpers::ROOT).lines
      puts format("\n  %<name>-28s %<seconds>8.3f s  %<line>s", name:, seconds: Float(seconds), line: output.join)
      output.join
    end

    it "counts 234,331 with CRC32" do
      expect(count("CRC32", "bench/distinct/crc32.rb", "100000000", "4", "1")).to eq "#distinct elements = 234331\n"
    end

    it "counts 222,827 with the BitSet", :slow do
      expect(count("Ruby + BitSet", "examples/bf.rb")).to eq "#distinct elements = 222827\n"
    end

    it "counts the true 234,936 by default" do
      expect([count("Default hash", "examples/sbf.rb"), count("Ruby Hash", "examples/hash-distinct.rb")])
        .to all eq "#distinct elements = 234936\n"
    end
  end
end
