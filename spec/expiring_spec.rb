# frozen_string_literal: true

RSpec.describe BloomFilter::Expiring do
  let(:time) { Struct.new(:now).new(1000.0) }
  let(:clock) { -> { time.now } }
  let(:filter) { described_class.new(capacity: 10_000, window: 60, clock:) }

  def at(seconds)
    time.now = seconds
    yield
  end

  it "finds a key for a window after its last add, and not after one and a half" do
    random = Random.new(4)
    added = {}
    wrong = Array.new(20_000) do
      time.now += random.rand < 0.001 ? random.rand(500.0) : random.rand(1.0)
      key = random.rand(200)
      filter.public_send(%i[add add? insert].sample(random:), key)
      added[key] = time.now
      other = random.rand(200)
      age = time.now - added.fetch(other, -1e9)
      filter.include?(other) ? age >= 90 : age <= 60
    end
    expect(wrong).to all be false
  end

  it "renews keys in batches and lines, without calling them new" do
    filter.add_all(%w[a b c])
    expect(at(1050) { [filter.add_new(%w[a]), filter.add_lines(StringIO.new("b"))] }).to eq [[], 0]
    expect(filter.approximate_count).to eq 3
    expect(at(1100) { filter.select_included(%w[a b c]) }).to eq %w[a b]
  end

  it "keeps its rate with a full burst in every window" do
    5.times { |burst| at(1000 + (burst * 60.01)) { filter.add_all((burst * 10_000)...((burst + 1) * 10_000)) } }
    expect(measured_rate(filter, 300_000)).to be <= 0.01
  end

  it "brings no key back after any idle time" do
    filter << "old"
    (3..40).each { |periods| expect(at(1000 + (periods * 30)) { filter.dup.add("new").include?("old") }).to be false }
    expect(filter).to be_empty.and eq(described_class.new(capacity: 10_000, window: 60, clock:))
  end

  it "loses no key and brings none back when the clock steps back" do
    filter << "expired"
    at(1100) { filter << "live" }
    at(1000) { filter << "added meanwhile" }
    loaded = BloomFilter.from_bytes(filter.to_bytes, clock:)
    expect(at(0) { loaded.select_included(["expired", "live", "added meanwhile"]) }).to eq ["live", "added meanwhile"]
    expect(at(1160) { filter.select_included(["live", "added meanwhile"]).size }).to eq 2
    expect(at(1190) { filter.empty? }).to be true
  end

  it "goes on expiring after a fork, and after a save and a load" do
    (filter << "a").save(path_to("saved"))
    expect(in_child { [1060, 1090].map { |now| at(now) { filter.include?("a") } } }.call).to eq [true, false]
    loaded = BloomFilter.load(path_to("saved"), clock:)
    expect([1060, 1090].map { |now| at(now) { loaded.include?("a") } }).to eq [true, false]
  end

  it "follows real time by default, with no thread" do
    brief = nil
    expect { brief = described_class.new(capacity: 9, window: 0.02) << "a" }.not_to(change { Thread.list.size })
    sleep 0.04
    expect(brief).to have_attributes(empty?: true, window: 0.02)
    unix = described_class.new(capacity: 9, window: 3600, clock: -> { Time.now }) << "a"
    expect(Marshal.load(Marshal.dump(unix)).include?("a")).to be true
  end

  it "refuses a bad window or clock" do
    [0, -1, Float::NAN, Float::INFINITY].each do |window|
      expect { described_class.new(capacity: 9, window:) }.to raise_error(ArgumentError, /window/)
    end
    expect { described_class.new(capacity: 9, window: 1, clock: 5) }.to raise_error(TypeError, /clock/)
    expect { at(Float::NAN) { filter << "a" } }.to raise_error(ArgumentError, /clock/)
    expect { at(nil) { filter << "a" } }.to raise_error(TypeError, /clock/)
  end
end
