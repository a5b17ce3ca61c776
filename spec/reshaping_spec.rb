# frozen_string_literal: true

RSpec.describe "A shared filter that changes its shape" do
  let!(:path) { path_to("seen.bloom") }

  def disk_bytes = File.stat(path).blocks * 512

  # Other handles on the file: one that writes, one that reads, and one that cannot be changed.
  def others(**options)
    [BloomFilter.open(path, **options), *Array.new(2) { BloomFilter.open(path, readonly: true, **options) }]
      .tap { _1.last.freeze }
  end

  it "is followed by every handle as it grows, is cleared and grows again" do
    filter = BloomFilter::Scalable.open(path, capacity: 100)
    handles = others
    2.times do
      filter.add_all(0...20_000)
      expect(handles.map { [_1.include?(19_999), _1.reject_included(0...20_000), _1.bytesize] })
        .to all eq [true, [], filter.bytesize]
      handles.first.clear
      expect(handles).to all be_empty
    end
    expect(File.size(path)).to be < 100_000
  end

  it "gives back the space of the tables that it drops", :linux do
    filter = BloomFilter::Scalable.open(path, capacity: 100).merge(0...20_000)
    expect { filter.clear }.to change { disk_bytes }.by_at_most(-30_000)
  end

  it "is followed by readers in other Ractors" do
    code = <<~RUBY
      Warning[:experimental] = false
      writer = BloomFilter::Scalable.open(ARGV[0], capacity: 100)
      reader = Ractor.make_shareable(BloomFilter.open(ARGV[0], readonly: true))
      readers = Array.new(2) { Ractor.new(reader) { |it| (0...20_000).each { |key| nil until it.include?(key) }.size } }
      (0...20_000).each { writer << _1 }
      p readers.map { _1.respond_to?(:value) ? _1.value : _1.take }
    RUBY
    expect(script(code, path)).to eq "[20000, 20000]\n"
  end

  it "lets every handle grow it, once one has said so" do
    filter = BloomFilter.open(path, capacity: 100)
    expect { filter.add_all(0..999) }.to raise_error(BloomFilter::FullError)
    BloomFilter.open(path, on_full: :grow).close
    filter.merge(0..999).close
    expect([sealed?(path), BloomFilter.load(path).reject_included(0..999)]).to eq [true, []]
  end

  it "reads the same from a file, a String and a stream, whatever tables it has dropped" do
    copy = BloomFilter::Scalable.open(path, capacity: 100) { _1.merge(0...9000).clear.merge(0...900).dup }
    stream = StringIO.new("#{File.binread(path)}rest")
    expect([BloomFilter.load(path), BloomFilter.from_bytes(File.binread(path)),
            BloomFilter.load(stream)]).to all eq copy
    expect(stream.read).to eq "rest"
  end

  it "keeps its keys and stays whole when the disk has no room to grow" do
    growing = in_child do
      trap(:XFSZ, "IGNORE")
      Process.setrlimit(:FSIZE, 20_000)
      error = BloomFilter::Scalable.open(path, capacity: 100) { |filter| outcome { filter.add_new(0..) } }
      [error.class, error.new_keys]
    end
    error, added = growing.call
    expect([error, added.size, sealed?(path)]).to match [Errno::EFBIG, be > 1000, true]
    expect(BloomFilter.open(path) { _1.merge(-50_000..0).reject_included(added) }).to be_empty
  end

  describe "with time" do
    let(:time) { [0] }
    let(:clock) { -> { time.first } }

    %i[new open].each do |way|
      define_method(:"expiring_#{way}") do |**options|
        BloomFilter::Expiring.public_send(way, *(path if way == :open), capacity: 1000, window: 10, clock:, **options)
      end

      it "gives the memory back after a burst (#{way})" do
        filter = send(:"expiring_#{way}", on_full: :grow)
        sizes = (0..11).map do |period|
          time[0] = period * 5
          filter.add_all(keys(period % 6 == 1 ? 100_000 : 100, "#{period}-"))
          expect(filter.reject_included(keys(100_000, "1-"))).to be_empty if period == 3
          filter.bytesize
        end
        expect(sizes.values_at(4, 5, 6, 10)).to all eq sizes[0]
        expect(sizes.values_at(1, 3, 7)).to all be > 200_000
      end

      it "lets a key that is seen again and again expire, with renew: false (#{way})" do
        filter = send(:"expiring_#{way}", renew: false)
        expect((0..39).select { |second| (time[0] = second) && filter.add?("daily") }).to eq [0, 15, 30]
        expect(filter.dup.stats).to include(renew: false)
      end
    end

    it "expires for every handle, whether or not anyone writes" do
      filter = expiring_open << "old"
      handles = others(clock:)
      found = [9, 14, 15, 24].map do |second|
        time[0] = second
        filter << "new" if second == 14
        handles.map { _1.select_included(%w[old new]) }.uniq
      end
      expect(found).to eq [[%w[old]], [%w[old new]], [%w[new]], [%w[new]]]
    end

    it "gives a burst's disk space back", :linux do
      filter = expiring_open(on_full: :grow).merge(0...100_000)
      expect { (time[0] = 15) && (filter << "a") }.to change { disk_bytes }.from(be > 200_000).to(be < 80_000)
    end

    { "clear" => :clear.to_proc, "rebuild" => ->(filter) { filter.rebuild { nil } } }.each do |name, restart|
      it "starts the time afresh for every handle after a #{name}" do
        filter = expiring_open
        handles = others(clock:)
        time[0] = 1_000_000
        handles.each { _1.include?("a") }.first << "a"
        time[0] = 0
        restart.call(filter) << "b"
        expect([0, 15].map { |now| (time[0] = now) && handles.map { _1.include?("b") }.uniq }).to eq [[true], [false]]
      end
    end

    it "is followed by a reader that was idle while it was sealed and opened again" do
      expiring_open(on_full: :grow).close
      reader = BloomFilter.open(path, readonly: true, clock:)
      writer = expiring_open.tap { |one| %i[raise grow].each { one.on_full = _1 } }
      reader.include?("a")
      writer.close
      expect(expiring_open.add("a") && reader.include?("a")).to be true
    end

    it "asks for the clock that it runs on" do
      expiring_open.add("a").close
      expect { BloomFilter.open(path) }.to raise_error(BloomFilter::IncompatibleError, /clock/)
      expect(BloomFilter.open(path, clock:)).to be_a(BloomFilter::Expiring) & satisfy { _1.include?("a") }
    end
  end

  describe "#reload" do
    let!(:filter) { holding(%w[old both], capacity: 99).save(path).then { BloomFilter.open(path, readonly: true) } }

    it "moves to a new file, once" do
      expect(filter.reload).to be false
      holding(%w[new], capacity: 5000).save(path)
      expect([filter.include?("new"), filter.reload, filter.reload]).to eq [false, true, false]
      expect([filter.capacity, filter.select_included(%w[old new])]).to eq [5000, %w[new]]
      expect(filter.dup.reload).to be false
    end

    it "follows a symbolic link anew, and recovers from cp" do
      File.symlink(path, path_to("link"))
      linked = BloomFilter.open(path_to("link"), readonly: true)
      holding(%w[new], capacity: 99).save(path_to("other"))
      FileUtils.ln_sf(path_to("other"), path_to("link"))
      FileUtils.cp(path_to("other"), path)
      expect([linked, filter].map { [_1.reload, _1.include?("new")] }).to all eq [true, true]
    end

    it "stays where it is if the new file is missing, damaged or of another kind" do
      {
        -> { BloomFilter::Scalable.new.save(path) } => BloomFilter::IncompatibleError,
        -> { File.binwrite(path, "x", 300) } => BloomFilter::FormatError, -> { File.delete(path) } => Errno::ENOENT
      }.each do |change, error|
        change.call
        expect { filter.reload }.to raise_error(error)
      end
      expect(filter.include?("old")).to be true
    end

    it "is safe while other threads are in mid-batch" do
      lists = [9000, 90_000].map { |capacity| holding(0...9000, capacity:) }
      lists.first.save(path).then { filter.reload }
      reloading = Thread.new { 4.times { lists[_1 % 2].save(path).then { filter.reload } } }
      expect(filter.reject_included((0...9000).cycle(20).to_a)).to be_empty while reloading.alive?
      expect(reloading.value).to eq 4
    end
  end
end
