# frozen_string_literal: true

require "objspace"

RSpec.describe BloomFilter, "among threads and the GC" do
  let(:filter) { described_class.new(capacity: 1_000_000) }

  # Hashing these takes hours, so a call on them ends only if it is stopped.
  let(:endless_keys) { ["x" * 100_000_000] * 1_000_000 }

  def endless_lines(&) = IO.popen(%w[yes], &)

  it "loses no bit and has one winner for each key" do
    # At this rate no key is taken for another, so each must have a winner.
    exact = described_class.new(capacity: 200_000, error_rate: 1e-12)
    add_slice = ->(slice) { exact.add_new(slice).tap { Thread.pass } }
    winners = Array.new(4) { Thread.new { (0...200_000).each_slice(500).flat_map(&add_slice) } }
    expect(winners.flat_map(&:value).sort == [*0...200_000]).to be true
    expect(exact).to eq holding(0...200_000, capacity: 200_000, error_rate: 1e-12)
  end

  it "stops a long call on a timeout" do
    [
      -> { filter.add_all(endless_keys) },
      -> { filter.select_included(endless_keys) },
      -> { filter.add_all([1].cycle) },
      -> { endless_lines { |io| filter.add_lines(io) } },
      -> { IO.pipe { |silent, _| filter.add_lines(silent) } }
    ].each do |call|
      expect { Timeout.timeout(0.05) { call.call } }.to raise_error(Timeout::Error)
    end
  end

  it "stops reading a large file on a timeout" do
    # A sparse terabyte, with a line ending often enough to last for minutes.
    File.open(path_to("huge"), "wb") { |file| (1..20_000).each { |index| file.pwrite("\n", index * 50_000_000) } }
    expect { Timeout.timeout(0.05) { filter.add_lines(path_to("huge")) } }.to raise_error(Timeout::Error)
  end

  it "stops a long call on Ctrl-C" do
    code = <<~RUBY
      Thread.new { sleep 0.1; Process.kill(:INT, Process.pid) }
      trap(:INT, "DEFAULT")
      begin; BloomFilter.new.add_all(["x" * 10**8] * 10**6); rescue Interrupt; print "stopped"; end
    RUBY
    expect(script(code)).to eq "stopped"
  end

  { close: IOError, freeze: FrozenError }.each do |method, error|
    it "raises #{error} in a batch when another thread calls #{method}" do
      shared = described_class.open(path_to("shared"), capacity: 1000)
      [filter, shared].each do |subject|
        worker = Thread.new { outcome { subject.add_all(endless_keys) } }
        Thread.pass while subject.empty?
        subject.public_send(method)
        expect(worker.value).to be_a(error)
      end
    end
  end

  it "answers in several Ractors at once, and outlives a close" do
    code = <<~RUBY
      Warning[:experimental] = false
      filters = [BloomFilter.open(ARGV[0], capacity: 50_000), BloomFilter::Scalable.new(capacity: 100),
                 BloomFilter::Counting.new(capacity: 50_000), BloomFilter::Expiring.new(capacity: 50_000, window: 1e6)]
      filters.each { |filter| filter.add_all(0...50_000) }
      Ractor.make_shareable(filters)
      value = ->(ractor) { ractor.respond_to?(:value) ? ractor.value : ractor.take }
      ractors = Array.new(3) do
        Ractor.new(filters) { |all| all.map { |it| [it.select_included(0...50_000).size, it.include?("7"), it.k > 0] } }
      end
      p ractors.flat_map(&value).uniq
      reader = Ractor.new(filters[0]) { |it| begin; loop { it.include?("7") }; rescue IOError; :closed; end }
      sleep 0.05
      filters[0].close
      p value.call(reader)
    RUBY
    expect(script(code, path_to("shared"))).to eq "[[50000, true, true]]\n:closed\n"
  end

  it "loses no Symbol of a batch while another Ractor compacts the heap", :slow do
    code = <<~'RUBY'
      Warning[:experimental] = false
      filter = BloomFilter.new(capacity: 1_000_000, error_rate: 1e-9)
      Ractor.new { loop { GC.compact && sleep(0.001) } }
      lost = (1..60).sum do |round|
        # Symbols from source code have no object. Garbage between their names gives those a reason to move.
        symbols = Array.new(4000) { |index| Array.new(5) { +"" } && eval(":s#{round}_#{index}") }
        filter.add_all(symbols.map(&:to_s))
        Array.new(60) { symbols.size - filter.select_included(symbols).size }.sum
      end
      $stdout.syswrite(lost) && exit!(0)
    RUBY
    expect(script(code)).to eq "0"
  end

  it "tells ObjectSpace its size, as it grows too" do
    growing = BloomFilter::Scalable.new(capacity: 100).tap { |it| 100_000.times { |key| it << key.to_s } }
    [filter, growing].each { |it| expect(ObjectSpace.memsize_of(it)).to be_within(1000).of(it.bytesize) }
  end

  it "is collected in time when thousands are made and dropped" do
    # Together they are 25 GB, and the process may have 2.
    expect(script("2000.times { BloomFilter.new << 1 }; print :done", rlimit_as: 2**31)).to eq "done"
  end
end
