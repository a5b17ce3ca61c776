# frozen_string_literal: true

# Processes race for the same keys while the filter changes under them, and are stopped and killed
# at random. At this rate, no false positive spoils the count.
RSpec.describe "The winner of a key" do
  let!(:path) { path_to("seen.bloom") }
  let(:rate) { { error_rate: 1e-12 } }
  let(:racers) { 3 }

  # Each racer asks for the keys in order, and notes how far it has come and what it has won.
  def start_racer(filter, count, log)
    in_child do
      File.open(log, "ab") do |notes|
        (0...count).each_slice(50) do |slice|
          won = slice.first % 100 == 50 ? filter.add_new(slice) : slice.select { filter.add?(_1) }
          notes.syswrite([*won, ~slice.last].pack("l*"))
        end
      end
    end
  end

  def disturb(children, signal, random)
    victim = random.rand(children.size)
    Process.kill(signal, children[victim].pid)
    sleep random.rand(0.003)
    signal == :STOP ? Process.kill(:CONT, children[victim].pid) : outcome { children.delete_at(victim).call }
  end

  # Returns how often each key was won.
  def wins(filter, count, kills: 0)
    log = file_with("", "log")
    children = Array.new(racers + kills) { start_racer(filter, count, log) }
    random = Random.new(count)
    (1..).each do |round|
      disturb(children, round % 7 == 3 && children.size > racers ? :KILL : :STOP, random)
      break if children.all? { _1.reader.wait_readable(0) }
    end
    children.each(&:call)
    File.binread(log).unpack("l*").reject(&:negative?).tally
  end

  # A racer that is killed takes the wins of its last slice with it.
  def expect_one_winner_each(filter, count)
    [0, 3].each do |kills|
      won = wins(filter.clear, count, kills:)
      expect([won.values.max, won.size]).to match [1, be >= count - (kills * 50)]
      expect(filter.reject_included(0...count)).to be_empty
    end
  end

  it("is one while a scalable filter grows") do
    expect_one_winner_each(BloomFilter::Scalable.open(path, capacity: 1, **rate), 60_000)
  end

  it("is one while a fixed filter grows") do
    expect_one_winner_each(BloomFilter.open(path, capacity: 1000, on_full: :grow, **rate), 60_000)
  end

  it "is one with the 2007 hash, and no key is absent after its add" do
    BloomFilter.new(2**27, 4, 1, hash: :crc32).save(path)
    won = BloomFilter.open(path) { |filter| wins(filter, 20_000).tap { expect(filter >= (0...20_000)).to be true } }
    expect(won.values).to satisfy { _1 == [1] * BloomFilter.new(2**27, 4, 1, hash: :crc32).add_all(0...20_000) }
  end

  it "is one in a counting filter, which counts the key once" do
    filter = BloomFilter::Counting.open(path, capacity: 30_000, **rate)
    expect(wins(filter, 30_000).values).to satisfy { _1 == [1] * 30_000 }
    expect(race(racers) { (0...30_000).count { filter.delete?(_1) } }.sum).to eq 30_000
    expect(filter.fill_ratio).to be < 1e-4
  end

  [true, false].each do |renew|
    it "is one while the period changes, with renew: #{renew}" do
      # Each racer's clock turns to the next period at another key. None lives to expire.
      8.times do |round|
        calls = 0
        clock = -> { [(calls += 1) / (300 + (Process.pid % 7)), 2].min }
        options = { capacity: 500, window: 2, on_full: :grow, clock:, renew:, **rate }
        won = BloomFilter::Expiring.open("#{path}#{round}", **options) { wins(_1, 4000) }
        expect([won.size, won.values.uniq]).to eq [4000, [1]]
      end
    end
  end

  it "is one across rebuilds, and no key is ever absent" do
    filter = BloomFilter.open(path, capacity: 600_000, **rate)
    IO.pipe do |gate, opener|
      rebuilder = in_child do
        # As a scan of a database would, it finds every key that was there at the start.
        (1..).find do
          filter.rebuild do |fresh|
            fresh.merge(filter.select_included(0...60_000))
          end && gate.wait_readable(0)
        end
      end
      won = wins(filter, 60_000)
      opener.write(".")
      expect([rebuilder.call, won.size, won.values.uniq]).to match [be >= 1, 60_000, [1]]
    end
    expect([filter, BloomFilter.load(path)].flat_map { _1.reject_included(0...60_000) }).to be_empty
  end

  it "leaves a sound file wherever a change of shape is killed" do
    options = { capacity: 50, window: 2, on_full: :grow, **rate }
    delays(12, 0.02).each_with_index do |delay, round|
      time = round * 100_000
      written = kill_after(delay) do |pipe|
        filter = BloomFilter::Expiring.open(path, clock: -> { time }, **options)
        (time..).each do |now|
          (time = now) && filter.add_all(keys(now.even? ? 900 : 9, now)) && pipe.write([now].pack("q"))
        end
      end
      time = written.unpack("q*").last
      [{ readonly: true }, {}].each do |mode|
        BloomFilter.open(path, clock: -> { time }, **mode) { expect(_1.reject_included(keys(9, time))).to be_empty }
      end
    end
    expect(sealed?(path)).to be true
  end
end
