# frozen_string_literal: true

require "pty"
require "zlib"
require_relative "support/command"

RSpec.describe "sbloomfilter" do
  include Command

  describe "count and uniq" do
    it "lose no word of web2" do
      expect([run("count", Helpers::WEB2), run("count", input: File.binread(Helpers::WEB2))]).to all eq "234937\n"
    end

    it "agree with awk on random bytes, in any locale" do
      random = Random.new(5)
      pool = Array.new(30_000) { random.bytes(random.rand(12)).delete("\r\n\0") }
      path = file_with(text(["first", *Array.new(200_000) { pool.sample(random:) }]))
      expected, = Open3.capture2({ "LC_ALL" => "C" }, "awk", "!seen[$0]++", path, binmode: true)
      %w[C C.UTF-8].each { |locale| expect(run("uniq", path, env: { "LC_ALL" => locale }) == expected).to be true }
      expect(run("uniq", input: File.binread(path)) == expected).to be true
      expect(run("count", "--capacity", "30k", path)).to eq "#{expected.count("\n")}\n"
    end

    it "read files as people save them, gzip and standard input" do
      files = [file_with("\xEF\xBB\xBFa\r\nb", "caf\xE9.txt"), "-",
               file_with(Zlib.gzip("d\n") + Zlib.gzip("a\n"), "c.gz")]
      expect(run("uniq", *files, input: "c\nb\n", env: { "LC_ALL" => "C.UTF-8" })).to eq "a\nb\nc\nd\n"
      expect(run("count")).to eq "0\n"
      expect(run("uniq", file_with("\uFEFFa\r\na\r\n".encode("UTF-16LE")))).to eq "a\n"
    end

    it "take NUL-terminated records whole" do
      expect(run("uniq", "-z", input: "a\nb\0a\r\0a\nb\0a")).to eq "a\nb\0a\r\0a\0"
    end

    it "print only the repeats, by the key rules" do
      expect(run("uniq", "-d", "-i", "--trim", input: "É\nb\n é\nb\nb\n")).to eq " é\nb\nb\n".b
    end

    it "size their filter from a sample of a large file, whatever its repeats", :slow do
      lines = keys(400_000, "https://example.com/a/rather/long/path/")
      inputs = [lines, lines.first(1000) * 400, lines.first(200_000) * 2].map { text(_1) }
      counts = [*inputs, Zlib.gzip(inputs.first, level: 0)].map { |bytes| run("count", file_with(bytes)).to_i }
      expect(counts).to eq [400_000, 1000, 200_000, 400_000]
    end

    it "make no first pass over a large file, unless repeats leave its size in doubt", :slow do
      lines = keys(400_000, "https://example.com/a/rather/long/path/")
      spy = 'BloomFilter::DistinctLines.prepend(Module.new { def add(...) = puts("first pass") || super })'
      inputs = [text(lines), text(lines.first(1000) * 400), (1..10_000_000).map { "#{_1 - (_1 % 10 / 9)}\n" }.join]
      outputs = inputs.map do |input|
        script("require 'sbloomfilter/cli'; #{spy}; BloomFilter::CLI.run(ARGV)", "count", file_with(input))
      end
      expect(outputs).to eq ["400000\n", "1000\n", "first pass\n9000000\n"]
    end

    it "size a state by its keys, and not by a bound from a sample" do
      random = Random.new(1)
      run("uniq", "--state", path_to("state"), file_with(text(Array.new(100_000) { random.rand(50_000) }) * 40))
      expect(BloomFilter.load(path_to("state")).capacity).to eq 1_000_000
    end

    it "keep the rate for a compressed file whose start is all repeats", :slow do
      random = Random.new(1)
      path = file_with(Zlib.gzip(text(Array.new(1_000_000) do
                                        random.rand(5)
                                      end) + random.bytes(20 << 20).unpack1("H*").gsub(/.{16}/, "\\0\n"), level: 1))
      distinct = 5 + ((20 << 20) / 8)
      expect(run("count", "--error-rate", "0.01", path).to_i).to be_between(distinct * 0.99, distinct)
    end

    it "fail rather than answer from an overfull filter" do
      expect(attempt("count", "--capacity", "1e2", input: text(1..5000))).to match ["", /larger --capacity\n\z/, 2]
    end

    it "print lines as they arrive" do
      streaming("uniq") do |input, output|
        answers = %W[a\n a\nb\n].map { |lines| input.write(lines) && Timeout.timeout(20) { output.gets } }
        expect(answers).to eq %W[a\n b\n]
      end
    end

    it "end quietly on a closed pipe and on Ctrl-C" do
      streaming("uniq", Helpers::WEB2) do |_, output, errors, waiter|
        output.gets && output.close
        expect([errors.read, waiter.value.termsig]).to eq ["", Signal.list["PIPE"]]
      end
      streaming("uniq") do |input, output, errors, waiter|
        echo(input, output, "a")
        Process.kill(:INT, waiter.pid)
        expect([errors.read, waiter.value.termsig]).to eq ["", Signal.list["INT"]]
      end
    end

    it "show progress on a terminal" do
      PTY.open do |screen, terminal|
        IO.popen([*command, "count", { err: terminal }], "r+") do |pipe|
          expect(Timeout.timeout(20) { screen.readpartial(100) }).to include "standard input: 0 MB"
          pipe.close_write
          expect(pipe.read).to eq "0\n"
        end
      end
    end
  end

  describe "filter files" do
    it "are sized to fit regular files, and can then be mapped" do
      run("build", "--error-rate", "0.01", "words", Helpers::WEB2, Helpers::WEB2)
      BloomFilter.open(path_to("words"), readonly: true) do |filter|
        expect(filter).to have_attributes(capacity: be_between(234_937, 250_000), false_positive_rate: be <= 0.01)
        expect(filter.select_included(File.readlines(Helpers::WEB2, chomp: true)).size).to eq 234_937
      end
    end

    it "grow when built from a stream, and are checked as by grep" do
      run("build", "names", input: "a\r\nb")
      run("add", "names", input: text(1..300_000))
      expect(run("check", "names", input: "a\nz\n7\na")).to eq "a\n7\na\n"
      expect(run("check", "-v", "names", input: "a\nz\n")).to eq "z\n"
      expect(attempt("check", "names", input: "z\n")).to eq ["", "", 1]
      expect(stored("names")).to be_a(BloomFilter::Scalable)
    end

    it "grow past what build sized them for" do
      run("build", "names", file_with(text(1..5000)))
      run("add", "names", input: text(5001..50_000))
      expect(stored("names").select_included(1..50_000).size).to eq 50_000
    end

    it "keep their key rules, and answer for a value or by the status alone" do
      run("build", "-i", "names", input: "Ada\n")
      expect(run("check", "--no-verify", "-e", "ADA", "-e", "bob", "names")).to eq "ADA\n"
      asked = [%w[-e ada], %w[-e bob], %w[-v -e bob], [], %w[-v]].map do
        attempt("check", "-q", *_1, "names", input: "adA")
      end
      expect(asked).to eq([0, 1, 0, 0, 1].map { ["", "", _1] })
    end

    it "are merged, even into one of the inputs" do
      %w[a b c].each { |name| run("build", "--capacity", "1.5k", name, input: name) }
      run("merge", "ab", "a", "b")
      run("merge", "ab", "ab", "c")
      expect(stored("ab").select_included(%w[a b c d])).to eq %w[a b c]
      run("build", "--capacity", "9", "small")
      expect_failure("small: .*same options and a --capacity", "merge", "out", "a", "small")
      expect(File).not_to exist(path_to("out"))
    end

    it "are described, and priced before they exist" do
      run("build", "--capacity", "10M", "--error-rate", "0.01", "big", input: "a\nb\n")
      info = JSON.parse(run("info", "--json", "big"))
      expect(info).to include("kind" => "fixed", "capacity" => 10**7, "error_rate" => 0.01, "approximate_count" => 2,
                              "k" => 8)
      expect(run("info", "big")).to match(/^approximate_count: +2$/)
      expect(run("size", "--capacity", "1e7", "--error-rate", "0.01")).to match(/^bytesize: +#{info["bytesize"]} /)
      expect(JSON.parse(run("size", "--json", "--capacity", "1T"))["bytesize"]).to be > 5 * (10**12)
    end

    it "stay whole when a build fails" do
      run("build", "--capacity", "100", "kept", input: "a\n")
      before = File.binread(path_to("kept"))
      expect_failure("missing: No such file", "build", "kept", "-", "missing", input: "b\n")
      expect(File.binread(path_to("kept"))).to eq before
    end

    it "never overwrite a file that is not a filter" do
      run("build", "real")
      file_with("precious\n", "notes")
      [%w[build notes], %w[merge notes real], %w[add notes], %w[uniq --state notes], %w[info notes]].each do |arguments|
        expect_failure("notes: .*not a Bloom filter", *arguments, input: "a\n")
      end
      expect(File.read(path_to("notes"))).to eq "precious\n"
    end
  end

  it "has a version, and help with examples for each command" do
    expect(run("--version")).to eq "sbloomfilter #{BloomFilter::VERSION}\n"
    %w[count uniq build add check merge info size].each do |name|
      expect([run("--help"), run(name, "--help")]).to all match(/Examples:.*sbloomfilter #{name} /m)
    end
  end

  {
    [] => "no command", %w[sort] => "unknown command sort", %w[count --nope] => "invalid option: --nope",
    %w[uniq -v] => "invalid option: -v", %w[count --capacity] => "missing argument",
    %w[count --capacity lots] => "--capacity must be",
    %w[count --capacity 0] => "capacity must be at least 1", %w[count --capacity 1e15] => "memory",
    %w[count --error-rate 1] => "error_rate must be", %w[count --error-rate x] => "--error-rate must be",
    %w[build] => "usage", %w[size] => "usage", %w[merge out] => "usage", %w[info a b] => "usage",
    %w[count .] => '\.: Is a directory', %W[count two\nlines] => 'two\\\\nlines: No such file',
    %w[check gone] => "gone: No such file", %w[add gone] => "gone: No such file",
    %w[uniq -c file] => "no -c.*sort . uniq -c", %w[uniq --window 5] => "--window must be",
    %w[count -k a] => "needs a format", %w[count --csv --tsv] => "not both", %w[count -k 0] => "--key must be",
    %w[count -t ab] => "--delimiter must be", %w[count --threads 0] => "threads must be", %w[check -e a f g] => "usage",
    %w[build no/such] => "no/such: No such file"
  }.each do |arguments, message|
    it("fails in one line for #{arguments.inspect}") { expect_failure(message, *arguments) }
  end
end
