# frozen_string_literal: true

RSpec.describe "Accuracy" do
  def classic_rate(m, k, count) = (1 - Math.exp(-k * count.fdiv(m)))**k

  def filled(filter, count) = filter.tap { filter.add_all(0...count) }

  random = Random.new(1)
  characters = [*"!".."~"]
  {
    "decimal numbers" => ->(index) { index.to_s },
    "packed numbers" => ->(index) { [index].pack("Q>") },
    "multibyte text" => ->(index) { "東京都#{index}" },
    "UUIDs" => ->(_) { random.bytes(16).unpack("H8H4H4H4H12").join("-") },
    "3-character codes" => ->(index) { characters.values_at(index % 94, index / 94 % 94, index / 8836).join },
    "long keys" => ->(index) { "#{"/path" * 30}#{index}#{"/path" * 30}" }
  }.each do |name, key|
    it "holds for #{name}" do
      members, others = [0...100_000, 100_000...500_000].map { |range| range.map(&key) }
      sized = BloomFilter.new(capacity: 100_000, error_rate: 0.001)
      large = BloomFilter.new(capacity: 100_000, error_rate: 0.01)
      classic = BloomFilter.new(1_437_759, 10)
      { sized => 0.001, large => 0.01, classic => 0.001 }.compare_by_identity.each do |filter, rate|
        filter.add_all(members)
        expect(filter.select_included(members).size).to eq members.size
        expect(filter.select_included(others).size / 4e5).to be_within_sampling_error_of(rate, 4e5, slack: 0.07)
      end
    end
  end

  [[4, 3, 0.147], [6, 4, 0.0561], [8, 6, 0.0216], [10, 7, 0.00819], [12, 8, 0.00314],
   [15, 8, 0.000852]].each do |bits, k, rate|
    it "matches Fan et al. at m/n = #{bits} and k = #{k}" do
      filter = filled(BloomFilter.new(bits * 200_000, k), 200_000)
      expect(measured_rate(filter, 1_000_000)).to be_within_sampling_error_of(rate, 1_000_000)
    end
  end

  it "matches the theory when m is a power of two" do
    filter = filled(BloomFilter.new(2**20, 7), 100_000)
    expect(measured_rate(filter, 1_000_000)).to be_within_sampling_error_of(classic_rate(2**20, 7, 100_000), 1_000_000)
  end

  [0.5, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-5, 1e-6].each do |error_rate|
    it "is at or under #{error_rate} at its capacity" do
      probes = (50 / error_rate).clamp(2_000_000..).to_i
      filter = filled(BloomFilter.new(capacity: 1_500_000, error_rate:), 1_500_000)
      expect(filter.false_positive_rate).to be_between(error_rate * 0.9, error_rate)
      expect(measured_rate(filter, probes)).to be_at_most_rate(error_rate, probes)
    end
  end

  [1, 10, 100].each do |capacity|
    it "holds 1e-6 at a capacity of #{capacity}" do
      probes = (-200_000...0).to_a
      found = (1..100).sum do |seed|
        filled(BloomFilter.new(capacity:, error_rate: 1e-6, seed:), capacity).select_included(probes).size
      end
      expect(found / 2e7).to be <= 1e-6
    end
  end

  it "is never full at its capacity, for any seed" do
    [1, 2, 5, 30, 300, 5000].product([0.5, 0.1, 0.01, 1e-9], [*1..50]) do |capacity, error_rate, seed|
      filter = filled(BloomFilter.new(capacity:, error_rate:, seed:), capacity + 1)
      expect(filter.false_positive_rate).to be <= 1.7 * error_rate
    end
  end

  [2**31, 8_626_552_539].each do |m|
    it "reaches the whole range when m is #{m}" do
      filter = filled(BloomFilter.new(m, 4), 2000)
      expect(filter.select_included(-2000...2000)).to eq [*0...2000]
      filter.save(path_to("large"))
      eighths = File.open(path_to("large"), "rb") do |file|
        file.seek(128)
        Array.new(8) { file.read(filter.bytesize / 8).then { |part| part.size - part.count("\0") } }
      end
      expect(eighths).to all be_within(150).of(1000)
    end
  end
end
