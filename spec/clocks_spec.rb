# frozen_string_literal: true

RSpec.describe BloomFilter::Expiring, "and its clock" do
  let!(:path) { path_to("recent.bloom") }

  describe "when that is its own" do
    { "far behind" => 1000, "a year behind" => Time.now.to_i - 31_536_000, "far ahead" => 10**12 }.each do |name, now|
      it "asks for a clock that is #{name} when it is loaded" do
        clock = -> { now }
        bytes = described_class.new(capacity: 9, window: 60, clock:).add("a").save(path).to_bytes
        [[:load, path], [:load, StringIO.new(bytes)], [:from_bytes, bytes]].each do |call|
          expect { BloomFilter.public_send(*call) }.to raise_error(BloomFilter::IncompatibleError, /clock:/)
        end
        expect(BloomFilter.update(path, clock:) { _1 << "b" }.dup.select_included(%w[a b])).to eq %w[a b]
      end
    end

    it "expires keys again after a clear, though the clock once jumped ahead" do
      now = 1e9
      filter = described_class.new(capacity: 9, window: 60, clock: -> { now }) << "a"
      now = 0
      filter.clear << "b"
      expect([60, 90].map { |time| (now = time) && filter.include?("b") }).to eq [true, false]
    end
  end

  describe "when that is the system's" do
    # Runs code in which set_clock sets the system's clock, as NTP would. The steady clock goes on.
    def with_clock(offset, code)
      library = Dir["/usr/lib{,64,/*}/faketime/libfaketime.so.1"].first or raise "libfaketime is missing"
      environment = { "LD_PRELOAD" => library, "FAKETIME_TIMESTAMP_FILE" => file_with(offset, "clock"),
                      "FAKETIME_NO_CACHE" => "1", "FAKETIME_DONT_FAKE_MONOTONIC" => "1" }
      prelude = <<~RUBY
        def set_clock(offset) = File.write("clock", offset)
        def recent(window) = BloomFilter::Expiring.new(capacity: 9, window:)
        abort "the clock is not faked" if #{offset != "+0"} && (Time.now.to_i - #{Time.now.to_i}).abs < 600
      RUBY
      output, status = Open3.capture2e(environment, *Helpers::RUBY, "-rsbloomfilter", "-e", prelude + code,
                                       chdir: directory)
      status.success? ? output : raise(output)
    end

    %w[-1d +365d].each do |offset|
      it "keeps fresh keys when a clock at #{offset} is corrected, and after a save and a load" do
        code = 'f = recent(3600) << "old"; set_clock("+0"); f << "new"; p f.select_included(%w[old new]).size'
        expect(with_clock(offset, "#{code}; f.save('recent.bloom')")).to eq "2\n"
        expect(BloomFilter.load(path).select_included(%w[old new])).to eq %w[old new]
        expect(with_clock("+2h", "p BloomFilter.load('recent.bloom').empty?")).to eq "true\n"
      end

      it "goes on expiring when a clock at #{offset} is corrected" do
        expect(with_clock(offset, 'f = recent(0.02) << "a"; set_clock("+0"); sleep 0.04; p f.empty?')).to eq "true\n"
      end
    end

    it "keeps the keys of a file from a machine that is a year ahead, for one window" do
      with_clock("+365d", 'recent(3600).add("a").save("recent.bloom")')
      expect(BloomFilter.update(path) { _1 << "b" }.select_included(%w[a b])).to eq %w[a b]
      expect(with_clock("+2h", "p BloomFilter.load('recent.bloom').empty?")).to eq "true\n"
    end

    it "expires new keys in such a filter, with or without a clear" do
      with_clock("+365d", 'recent(0.02).add("a").save("recent.bloom")')
      filters = [BloomFilter.load(path) << "b", BloomFilter.load(path).clear << "b"]
      sleep 0.04
      expect(filters).to all be_empty
    end

    it "has one time for all who share a file, however the clock is set between their starts" do
      described_class.open(path, capacity: 9, window: 3600) do |filter|
        filter << "first"
        expect(with_clock("+365d", 'p BloomFilter.open("recent.bloom").add("second").include?("first")')).to eq "true\n"
        expect(filter.select_included(%w[first second]).size).to eq 2
      end
    end

    it "counts the time between a save and a load" do
      described_class.new(capacity: 9, window: 3600).add("a").save(path)
      expect(%w[+50m +91m].map { with_clock(_1, "p BloomFilter.load('recent.bloom').include?('a')") })
        .to eq %W[true\n false\n]
    end
  end
end
