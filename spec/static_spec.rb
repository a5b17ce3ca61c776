# frozen_string_literal: true

require_relative "support/command"
require_relative "support/redis_server"

RSpec.describe BloomFilter::Static do
  let(:words) { keys(5000) }
  let(:list) { build(words, error_rate: 1e-9) }
  let(:path) { path_to("list.bloom") }

  def build(...) = described_class.build(...)

  [0.9, 0.3, 0.01, 1e-6, 1e-18].each do |error_rate|
    it "has every key and their exact number, and keeps a rate of #{error_rate} at any size" do
      [0, 1, 2, 100, 4095, 4096, 70_000, 140_000].each do |count|
        list = build(0...count, error_rate:)
        expect([list.reject_included(0...count), list.size, list.empty?]).to eq [[], count, count.zero?]
        expect(measured_rate(list, 100_000)).to be_at_most_rate(error_rate, 100_000)
      end
    end
  end

  it "takes within 3% of the least possible space, and less than a fixed filter at 1,000 keys" do
    [0.01, 1e-6, 1e-9].each do |error_rate|
      expect(build(1..1_000_000, error_rate:).to_bytes.size * 8).to be < 1.03e6 * -Math.log2(error_rate)
      expect(build(1..1000,
                   error_rate:).to_bytes.size).to be < BloomFilter.size_for(capacity: 1000, error_rate:)[:bytesize]
    end
  end

  it "gives the same bytes for the same keys, in any order and form, with repeats and on any threads" do
    numbers = [*1..150_000]
    lines = numbers.each_slice(75_000).with_index.map do |part, id|
      BloomFilter::Lines.new(file_with(text(part), "in#{id}"))
    end
    builds = [build(1..150_000, threads: 1), build((numbers * 9).shuffle(random: Random.new(1)), threads: 3),
              build(numbers.reverse_each), build(lines), build(numbers.zip, &:first), build(numbers, path:)]
    expect([*builds.map(&:to_bytes), File.binread(path)].uniq.size).to eq 1
  end

  it "gives the same bytes when its keys go through a scratch file, though some come a million times" do
    expect(build([*1..1_200_000] + ([7, 8] * 1_000_000), path:) == build(1_200_000.downto(1).to_a)).to be true
    expect([described_class.open(path).superset?(1..1_200_000), Dir.children(directory)]).to eq [true, %w[list.bloom]]
  end

  it "needs no disk for a few keys, however often they come, and names the folder that a long list lacks" do
    stub_const("ENV", { "TMPDIR" => path_to("missing") })
    expect(build([*1..1000] * 2000).size).to eq 1000
    expect { build(1..1_200_000) }.to raise_error(Errno::ENOENT, /missing/)
  end

  it "follows the key rules, and takes records" do
    csv = BloomFilter::Lines.new(file_with(Zlib.gzip("id;Email\n1; Ada@x\n2;\n3;ADA@X\n"), "in.csv.gz"), key: "email")
    list = build(csv, error_rate: 1e-9, ignore_case: true, trim: true, seed: 3)
    expect([list.size, list.select_included([:"ada@x", "", "1"]), list.seed]).to eq [1, [:"ada@x"], 3]
    expect(build([["a", 1]], error_rate: 1e-9).include_each([%w[a 1], "a"])).to eq [true, false]
  end

  it "answers lines and statistics" do
    expect([list.select_lines(StringIO.new("key1\nno\n"), into: out = StringIO.new), out.string]).to eq [1, "key1\n"]
    expect(list.stats).to include(kind: :static, approximate_count: 5000, full: false, false_positive_rate: be < 1e-9)
  end

  it "comes back whole from every stored form, and is shared by Ractors" do
    copies = [BloomFilter.load(path.tap do
                                 list.save(_1)
                               end), BloomFilter.open(path), list.dup, Marshal.load(Marshal.dump(list)),
              BloomFilter::Coder.load(JSON.parse(list.to_json)), YAML.unsafe_load(list.to_yaml)]
    expect(copies).to all be_a(described_class).and eq(list).and have_attributes(size: 5000)
    expect(Ractor.shareable?(list.freeze)).to be true
  end

  it "maps a file that it may not write, and moves to a new list, which keeps the file's mode" do
    build(%w[old], path:, error_rate: 1e-9)
    expect(File.stat(path).mode & 0o777).to eq 0o666 & ~File.umask
    File.chmod(0o444, path) && File.chmod(0o755, directory)
    expect(in_unprivileged_child { BloomFilter.open(path).include?("old") }.call).to be true
    mapped = BloomFilter.open(path)
    build(%w[new], path:, error_rate: 1e-9)
    expect([mapped.include?("old"), mapped.reload, mapped.select_included(%w[old new])]).to eq [true, true, %w[new]]
    expect(File.stat(path).mode & 0o777).to eq 0o444
  end

  { "add" => ->(one) { one << "key1" }, "add_all" => ->(one) { one.add_all(%w[a]) }, "clear" => :clear.to_proc,
    "add_lines" => ->(one) { one.add_lines(StringIO.new("a\n"), into: StringIO.new) },
    "rebuild" => ->(one) { one.rebuild { nil } }, "on_full=" => ->(one) { one.on_full = :grow },
    "a union" => ->(one) { one | one.dup }, "being merged" => ->(one) { BloomFilter.new(capacity: 9).merge(one) },
    "upload" => ->(one) { BloomFilter::Redis.upload(Redis.new(path: "no server"), "list", one) } }.each do |name, call|
    it "refuses #{name}, in memory and in a file" do
      [list, build(words, path:)].each do |one|
        expect { call.call(one) }.to raise_error(BloomFilter::Error, /build it again.*another kind/)
      end
    end
  end

  it "refuses a file that is open for writing before it reads a key, and is not misled by a chdir" do
    BloomFilter.open(path, capacity: 9) { expect { build([1], path:) { raise "read" } }.to raise_error(IOError) }
    FileUtils.mkdir(path_to("other"))
    code = 'p BloomFilter::Static.build([1], path: "a") { Dir.chdir("other") && _1 }.size'
    expect(script(code, chdir: directory)).to eq "1\n"
  end

  it "names the scratch folder for lines too" do
    stub_const("ENV", { "TMPDIR" => path_to("missing") })
    expect { build(BloomFilter::Lines.new(file_with(text(1..1_100_000)))) }.to raise_error(Errno::ENOENT, /missing/)
  end

  it "refuses wrong arguments, and leaves the old file" do
    list.save(path)
    expect { described_class.new(capacity: 9) }.to raise_error(ArgumentError, /build/)
    expect { build([], capacity: 9) }.to raise_error(ArgumentError, /capacity/)
    expect { build([], error_rate: 1) }.to raise_error(ArgumentError, /error_rate/)
    expect { build("words.txt", path:) }.to raise_error(TypeError, /Enumerable/)
    expect { build(["a", nil], path:) }.to raise_error(TypeError)
    expect([BloomFilter.load(path) == list, Dir.children(directory)]).to eq [true, %w[list.bloom]]
  end

  it "raises FormatError for a file that is cut or changed, and never crashes on one that is not verified" do
    bytes = list.to_bytes
    [*0...140, bytes.size - 1].each do |at|
      changed = file_with(bytes.dup.tap { _1.setbyte(at, bytes.getbyte(at) ^ 0x11) }, "changed#{at}")
      expect { BloomFilter.open(changed) }.to raise_error(BloomFilter::FormatError)
      expect do
        BloomFilter.open(file_with(bytes[0, at + 1].chop), verify: false)
      end.to raise_error(BloomFilter::FormatError)
      found = outcome { BloomFilter.open(changed, verify: false) { _1.select_included(words) } }
      expect(found).to be_a(BloomFilter::FormatError).or(be_a(Array).and(satisfy { !(128...136).cover?(at) }))
    end
  end

  describe "that is cut short while it is built" do
    before { list.save(path) }
    after { expect([BloomFilter.load(path) == list, Dir.children(directory)]).to eq [true, %w[list.bloom]] }

    it "leaves nothing after kill -9" do
      [0.05, 0.3].each { |delay| kill_after(delay) { |pipe| pipe.puts.then { build(0..(10**8), path:) } } }
    end

    it "stops at an interrupt, and closes its files", :linux do
      before = Dir.children("/proc/self/fd").size
      expect { Timeout.timeout(0.3) { build(0..(10**8), path:) } }.to raise_error(Timeout::Error)
      expect(Dir.children("/proc/self/fd").size).to be <= before
    end

    it "raises when the disk takes no more" do
      errors = [20_000, 2_000_000].map do |count|
        in_child do
          trap("XFSZ", "IGNORE") && Process.setrlimit(:FSIZE, 9000).then do
            outcome do
              build(1..count, path:)
            end.class
          end
        end
      end
      expect(errors.map(&:call)).to all be Errno::EFBIG
    end
  end

  describe "from the command" do
    include Command

    it "is built, checked and described" do
      expect(attempt(*%w[build --static --stats -i list.bloom],
                     input: "a\nB\nA\n")).to match ["", /3 read.* 1 repeated/, 0]
      expect(run(*%w[check list.bloom], input: "b\nc\n")).to eq "b\n"
      expect(JSON.parse(run(*%w[info --json list.bloom]))).to include("kind" => "static", "approximate_count" => 2)
      expect(stored("list.bloom")).to eq build(%w[a b], error_rate: 1e-9, ignore_case: true)
    end

    it "is not changed by add, uniq, merge or an empty input" do
      list.save(path)
      [%w[add list.bloom], %w[uniq --state list.bloom], %w[merge out list.bloom list.bloom]].each do |arguments|
        expect_failure("list.bloom: .*build it again", *arguments, input: "a\n")
      end
      expect_failure("has no lines", *%w[build --static list.bloom])
      expect_failure("--capacity", *%w[build --static --capacity 9 list.bloom])
      expect(stored("list.bloom")).to eq list
    end
  end
end
