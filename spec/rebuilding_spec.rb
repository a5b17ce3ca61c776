# frozen_string_literal: true

RSpec.describe "Filling a filter" do
  let!(:path) { path_to("seen.bloom") }

  def open_filter(**options) = BloomFilter.open(path, capacity: 1000, error_rate: 1e-6, **options)

  # Runs the block while a child is in the middle of `fill`, and then lets that go on or kills it.
  def while_filling(fill, kill: false)
    (started, starter), (gate, opener) = Array.new(2) { IO.pipe }
    child = in_child { fill.call(->(fresh) { (fresh << "scanned") && starter.write(".") && gate.read(1) }) && 1 }
    started.read(1)
    yield
    kill ? Process.kill(:KILL, child.pid) && Process.wait(child.pid) : opener.write(".") && child.call
  end

  # Returns once the child runs, as it has its parent's locks until then. It lives until +gate+ has a byte.
  def start_child(gate)
    IO.pipe do |started, starter|
      fork { starter.write(".") && gate.read(1) && exit!(0) }
      started.read(1)
    end
  end

  describe "#rebuild in a file" do
    let!(:filter) { open_filter << "old" }
    let(:rebuild) { ->(fill) { open_filter.rebuild(capacity: 2000, &fill) } }
    let(:probes) { %w[old scanned meanwhile later] }

    it "moves every handle over, however long it has been idle" do
      File.chmod(0o640, path)
      handles = [open_filter, open_filter.freeze, *Array.new(2) { open_filter(readonly: true) }].tap { _1.last.freeze }
      filter.rebuild { _1 << "old" }
      while_filling(rebuild) { filter << "meanwhile" }
      handles.first << "later"
      expect([filter, *handles].map { [_1.capacity, _1.select_included(probes)] }).to all eq [2000, probes - %w[old]]
      [filter, *handles].each(&:close)
      expect([Dir.children(directory), File.stat(path).mode & 0o777, sealed?(path)]).to eq [%w[seen.bloom], 0o640, true]
    end

    it "keeps the old filter if its process dies, and clears up after it" do
      while_filling(rebuild, kill: true) do
        filter << "meanwhile"
        expect { filter.rebuild { raise "ran" } }.to raise_error(BloomFilter::Error, /under way/)
      end
      sleep(1.05) && (filter << "later")
      expect([Dir.children(directory), filter.select_included(probes)]).to eq [%w[seen.bloom], probes - %w[scanned]]
    end

    it "can start again at once, even if a child of the dead process lives on" do
      IO.pipe do |gate, opener|
        forking = ->(fill) { rebuild.call(->(fresh) { start_child(gate) && fill.call(fresh) }) }
        while_filling(forking, kill: true) { filter << "meanwhile" }
        expect(filter.rebuild { filter << "later" }.select_included(probes)).to eq %w[later]
      ensure
        opener.write(".")
      end
    end

    it "has all handles on one file, with every key, wherever it is killed" do
      reader = open_filter(readonly: true)
      delays(15).each_with_index do |delay, round|
        kill_after(delay) { |pipe| loop { filter.rebuild { _1.merge(0...round) && pipe.write(".") } } }
        open_filter.add(round).close
        expect([reader, filter, BloomFilter.load(path)].flat_map { _1.reject_included(0..round) }).to be_empty
      end
    end

    it "leaves no one behind who knows the file by another name" do
      File.link(path, path_to("link"))
      expect { filter.rebuild { raise "ran" } }.to raise_error(BloomFilter::Error, /hard links/)
      File.delete(path)
      moved = BloomFilter.open(path_to("link"))
      moved.rebuild do
        expect { filter << "meanwhile" }.to raise_error(BloomFilter::MissingError, /open the filter again/)
        moved << "later"
      end
      expect { filter.include?("old") }.to raise_error(BloomFilter::MissingError, /open the filter again/)
      expect(moved.select_included(probes)).to eq %w[later]
    end

    it "takes merged filters and forked workers for a block that has added keys" do
      filter.rebuild { |fresh| %w[scanned].each { fresh.merge(holding([_1], capacity: 1000, error_rate: 1e-6)) } }
      expect(filter.select_included(probes)).to eq %w[scanned]
      filter.rebuild { |fresh| %w[later].each { |key| in_child { fresh.insert(key) }.call } }
      expect(filter.select_included(probes)).to eq %w[later]
    end

    it "works after a creator was killed before it had removed its hidden name" do
      File.link(path, path_to(".seen.bloom.0.tmp"))
      expect(open_filter.rebuild { _1 << "later" }.select_included(probes)).to eq %w[later]
    end

    it "is refused when read-only, and refuses a merge meanwhile" do
      expect { open_filter(readonly: true).rebuild { raise "ran" } }.to raise_error(IOError, /read-only/)
      while_filling(rebuild) { expect { filter.merge(filter.dup) }.to raise_error(BloomFilter::Error, /being rebuilt/) }
    end
  end

  shared_examples "a rebuild" do |way|
    describe "#rebuild after #{way}" do
      define_method(:build) { |kind, **options| kind.public_send(way, *(path if way == :open), **options) }

      it "fails, and loses no key, if the keys of the meantime do not fit" do
        filter = build(BloomFilter, capacity: 1000)
        expect do
          filter.rebuild(capacity: 10) do
            filter.merge(0..900)
          end
        end.to raise_error(BloomFilter::FullError, /meanwhile/)
        expect([filter.capacity, filter.reject_included(0..900)]).to eq [1000, []]
      end

      it "does not pass on a key that the full filter refuses" do
        filter = build(BloomFilter, capacity: 10, error_rate: 1e-9)
        added = nil
        filter.rebuild(capacity: 999) { (added = outcome { filter.add_new(0..99) }.new_keys) && nil }
        expect(filter.select_included(0..99)).to eq added
      end

      it "makes room for a key just when it would with no rebuild" do
        now = 0
        filter = build(BloomFilter::Expiring, capacity: 9, error_rate: 1e-9, window: 2, clock: -> { now }) << "old"
        now = 1
        outcome { filter.merge(0..99) }
        filter.rebuild(capacity: 999) do
          expect { filter << "old" }.to raise_error(BloomFilter::FullError)
          filter.on_full = :grow
          expect { filter << 0 }.not_to change(filter, :bytesize)
        end
      end

      it "passes on a line that does not get a new life in the old filter" do
        filter = build(BloomFilter::Expiring, capacity: 9, window: 1e11, renew: false) << "a"
        filter.rebuild { filter.add_lines(StringIO.new("a\nb\n"), into: StringIO.new) }
        expect(filter.include_each(%w[a b])).to eq [true, true]
      end

      it "starts the time afresh, for a copy too" do
        now = 1000
        filter = build(BloomFilter::Expiring, capacity: 9, window: 2, clock: -> { now }).tap(&:stats)
        now = 0
        expect(filter.rebuild { _1 << "a" }.dup.include?("a")).to be true
      end

      it "grows the new filter for the keys of the meantime" do
        filter = build(BloomFilter::Scalable, capacity: 10)
        filter.rebuild { filter.merge(0..9000) }
        expect([filter.reject_included(0..9000), filter.false_positive_rate]).to match [[], be < 0.01]
      end

      it "passes on counts, but no deletes" do
        filter = build(BloomFilter::Counting, capacity: 99, error_rate: 1e-6)
        filter.rebuild { (filter << "a" << "a" << "b").delete("b").add?("a") }
        expect(%w[a b].map { filter.count(_1) }).to eq [2, 1]
      end

      it "counts each key that it calls new in the new filter too, where it may seem present" do
        filter = build(BloomFilter::Counting, capacity: 10_000).merge(0...9000)
        won = nil
        filter.rebuild(seed: 1) { |fresh| fresh.merge(0...9000) && (won = filter.add_new(keys(900))) }
        won.each { filter.delete(_1) }
        expect(filter.reject_included(0...9000)).to be_empty
      end

      it "loses no key of another thread, nor of a save that it interrupts" do
        filter = build(BloomFilter, capacity: 300_000).merge(0...1000)
        added = 1000
        worker = Thread.new do
          (filter << added) && (added += 1) && (added % 99 != 0 || Thread.pass) while added < 20_000
        end
        saver = Thread.new { Array.new(5) { BloomFilter.from_bytes(filter.to_bytes).reject_included(0...1000) } }
        (0..).find { |seed| filter.rebuild(seed:) { _1.merge(0..added) } && !worker.alive? }
        expect([*saver.value, filter.reject_included(0...20_000)]).to all be_empty
      end
    end
  end

  it_behaves_like "a rebuild", :new
  it_behaves_like "a rebuild", :open

  it "keeps a 2007 filter's hash, and a subclass's state" do
    type = Class.new(BloomFilter) { attr_accessor :name }
    filter = type.new(999, 3, 1, hash: :crc32).tap { _1.name = "n" } << "old"
    filter.rebuild { |fresh| fresh << fresh.name }
    expect(filter.to_s).to eq (BloomFilter.new(999, 3, 1, hash: :crc32) << "n").to_s
  end

  describe "populate:" do
    let(:populate) { ->(fill) { open_filter(populate: fill) } }

    it "runs once among racers, and none sees the filter before it is done" do
      slowly = ->(fresh) { File.write(path_to("runs"), ".", mode: "a") && sleep(0.1) && (fresh << "a") }
      expect(race(4) { open_filter(populate: slowly).include?("a") }).to all be true
      expect(File.read(path_to("runs"))).to eq "."
    end

    it "keeps other openers waiting" do
      openers = nil
      while_filling(populate) do
        openers = [{}, { readonly: true }].map { |mode| Thread.new { open_filter(**mode).include?("scanned") } }
        expect(openers.map { _1.join(0.05) }).to all be_nil
      end
      expect(openers.map(&:value)).to all be true
    end

    it "is taken over by another user if it dies" do
      File.chmod(0o777, directory)
      while_filling(populate, kill: true) { File.chmod(0o444, path_to(".seen.bloom.next")) }
      expect(in_unprivileged_child { open_filter(populate: -> { _1 << "a" }).include?("a") }.call).to be true
    end

    it "leaves no filter if it raises or dies" do
      expect { open_filter(populate: ->(_) { raise "no" }) }.to raise_error("no")
      expect { open_filter(populate: ->(_) { open_filter }) }.to raise_error(IOError, /filling/)
      expect(Dir.children(directory)).to be_empty
      while_filling(populate, kill: true) { expect(File).not_to exist(path) }
      expect(open_filter(populate: -> { _1 << "a" }).select_included(%w[scanned a])).to eq %w[a]
      expect(Dir.children(directory)).to eq %w[seen.bloom]
    end
  end

  describe "attaching" do
    before { open_filter.add("old").close }

    it "accepts a filter that keeps at least the promise, and leaves it as it is" do
      filter = open_filter(capacity: 10, error_rate: 0.1, populate: ->(_) { raise "ran" })
      expect([filter.capacity, filter.error_rate, filter.include?("old")]).to eq [1000, 1e-6, true]
    end

    it "rebuilds a weaker one once, so that both promises hold" do
      expect { open_filter(capacity: 2000) }.to raise_error(BloomFilter::IncompatibleError, /capacity 1000.*populate/)
      fill = ->(fresh) { File.write(path_to("runs"), ".", mode: "a") && (fresh << "new") }
      found = race(3) { open_filter(capacity: 2000, error_rate: 0.1, populate: fill).select_included(%w[old new]) }
      expect([found.uniq, File.read(path_to("runs"))]).to eq [[%w[new]], "."]
      expect(open_filter).to have_attributes(capacity: 2000, error_rate: 1e-6)
    end

    it "raises in a rebuild's block, rather than wait for that rebuild" do
      BloomFilter.open(path_to("own"), capacity: 9).rebuild do
        expect { BloomFilter.open(path_to("own"), capacity: 99, populate: proc {}) }.to raise_error(IOError, /own/)
        nil
      end
    end

    it "refuses another kind, seed, window or key rule, even with populate:" do
      expiring = ->(**options) { BloomFilter::Expiring.open(path_to("other"), capacity: 9, window: 5, **options) }
      expiring.call.close
      populate = ->(_) { raise "ran" }
      [-> { BloomFilter::Scalable.open(path, populate:) }, -> { open_filter(seed: 1, populate:) },
       -> { open_filter(ignore_case: true, populate:) }, -> { expiring.call(window: 6, populate:) },
       -> { expiring.call(renew: false) }, -> { BloomFilter.open(path_to("other"), capacity: 9) }].each do |attach|
        expect(&attach).to raise_error(BloomFilter::IncompatibleError, /the stored filter/)
      end
    end

    it "stores an on_full: that is given, and no other" do
      open_filter(on_full: :grow).close
      expect([open_filter, open_filter(readonly: true, on_full: :raise)].map(&:on_full)).to eq %i[grow grow]
    end
  end
end
