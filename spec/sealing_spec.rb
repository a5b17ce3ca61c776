# frozen_string_literal: true

RSpec.describe BloomFilter, "in a shared file, and its checksum" do
  let!(:path) { path_to("seen.bloom").tap { holding(1..50_000, capacity: 50_000).save(_1) } }

  def zero_a_page = File.open(path, "r+b") { |file| file.pwrite("\0" * 4096, 8192) }

  def expect_refusal
    [-> { described_class.load(path) }, -> { described_class.open(path) },
     -> { described_class.open(path, readonly: true) }].each do |call|
      expect(&call).to raise_error(BloomFilter::FormatError, /checksum/)
    end
  end

  ["", "exit 3", "raise 'failed'", "Process.kill(:TERM, $$); sleep", "filter.freeze",
   "Process.wait(fork { filter << :child })"].each do |ending|
    it "is sealed when a writer that never closes it ends with #{ending.inspect}" do
      Open3.capture3(*Helpers::RUBY, "-rsbloomfilter", "-e", "filter = BloomFilter.open(ARGV[0]) << :a; #{ending}",
                     path)
      expect(described_class.load(path).include?(:a)).to be true
      zero_a_page
      expect_refusal
    end
  end

  it "gives no damaged bits a new checksum, though they were not checked at open" do
    holding(0..999, capacity: 9000).save(damaged = path_to("damaged"))
    File.binwrite(damaged, "\0" * 999, 500)
    [{ readonly: true }, {}].each do |mode|
      described_class.open(damaged, verify: false, **mode) do |filter|
        copies = [-> { filter.dup }, -> { filter.to_bytes }, -> { filter.save(path_to("copy")) },
                  -> { described_class.new(capacity: 9000).merge(filter) }]
        expect(copies.map { outcome(&_1) }).to all be_a(BloomFilter::FormatError)
      end
    end
  end

  it "misses a page that was flushed, though its last writer was killed" do
    outcome(&in_child { described_class.open(path).add("a").then { Process.kill(:KILL, Process.pid) } })
    zero_a_page
    expect { described_class.load(path) }.to raise_error(BloomFilter::FormatError, /page of its bits is empty/)
  end

  it "can be saved over when its file is read-only" do
    File.chmod(0o777, directory) && File.chmod(0o444, path)
    in_unprivileged_child { holding(%w[new], capacity: 9).save(path) && nil }.call
    expect(described_class.load(path).include?("new")).to be true
  end

  it "is not sealed by a child that exits while its parent writes" do
    code = "f = BloomFilter.open(ARGV[0]); Process.wait(fork {}); f << :late; p BloomFilter.load(ARGV[0]) == f"
    expect(script(code, path)).to eq "true\n"
  end

  it "is never sealed again as good, with verify: false" do
    zero_a_page
    expect([true, false].map { described_class.open(path, readonly: _1, verify: false, &:capacity) }).to all eq 50_000
    [[:add, "a"], [:add_all, %w[a]], [:clear], [:merge, described_class.new(capacity: 50_000)]].each do |call|
      expect { described_class.open(path, verify: false) { _1.public_send(*call) } }
        .to raise_error(BloomFilter::FormatError, /checksum/)
    end
    expect_refusal
  end

  it "is never called damaged while writers come and go" do
    loads = race(3) do |index|
      next 150.times { |round| described_class.open(path) { _1 << (-round) } } if index.zero?

      Array.new(1000) { index.odd? ? described_class.load(path) : described_class.open(path, readonly: true) }
           .count { |filter| filter.include?(1) }
    end
    expect(loads).to eq [150, 1000, 1000]
  end

  it "gives back the descriptors of filters that no one closed, as a File does" do
    code = "p Array.new(300) { BloomFilter.open(ARGV[0] + (_1 % 100).to_s, capacity: 9).new_entry?(1) }.uniq"
    expect(script(code, path, rlimit_nofile: 64)).to eq "[true]\n"
  end
end
