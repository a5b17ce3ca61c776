# frozen_string_literal: true

require "pty"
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
      expect_failure("wide.txt: .*UTF-16", "count", file_with("\uFEFFa\n".encode("UTF-16LE"), "wide.txt"))
    end

    it "take NUL-terminated records whole" do
      expect(run("uniq", "-z", input: "a\nb\0a\r\0a\nb\0a")).to eq "a\nb\0a\r\0a\0"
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

  describe "uniq --state" do
    it "remembers across runs" do
      expect(run("uniq", "--state", "seen", input: "a\nb\r\r\na")).to eq "a\nb\r\n"
      expect(run("uniq", "--state", "seen", input: "b\r\r\nc\nb\n")).to eq "c\nb\n"
      expect(Dir.children(directory)).to eq %w[seen]
      expect_failure("seen: the stored filter has error_rate", "uniq", "--state", "seen", "--error-rate", "0.1")
    end

    it "keeps the lines of two runs at once" do
      streaming("uniq", "--state", "seen") do |input, output, _, waiter|
        echo(input, output, "slow")
        expect(run("uniq", "--state", "seen", input: "quick\n")).to eq "quick\n"
        input.close
        waiter.join
      end
      race(4) { |index| attempt("uniq", "--state", "seen", input: text(keys(50_000, "#{index}-"))) }
      all = %w[slow quick] + (0..3).flat_map { |index| keys(50_000, "#{index}-") }
      expect(stored("seen").select_included(all).size).to eq all.size
    end

    it "remembers what it wrote before a signal or a bad input" do
      streaming("uniq", "--state", "seen") do |input, output, _, waiter|
        %w[a b].each { |line| echo(input, output, line) }
        Process.kill(:TERM, waiter.pid) && waiter.join
      end
      expect_failure("missing: No such file", "uniq", "--state", "seen", "-", "missing", input: "c\n")
      expect(stored("seen").select_included(%w[a c d])).to eq %w[a c]
    end

    it "remembers nothing when its output fails" do
      streaming("uniq", "--state", "seen", Helpers::WEB2) do |_, output, _, waiter|
        output.read(300_000)
        output.close
        waiter.join
      end
      system(*command, "uniq", "--state", path_to("seen"), Helpers::WEB2, out: "/dev/full", err: path_to("errors"))
      expect(File.read(path_to("errors"))).to eq "sbloomfilter: standard output: No space left on device\n"
      expect(stored("seen")).to be_empty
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

    it "are merged, even into one of the inputs" do
      %w[a b c].each { |name| run("build", "--capacity", "1.5k", name, input: name) }
      run("merge", "ab", "a", "b")
      run("merge", "ab", "ab", "c")
      expect(stored("ab").select_included(%w[a b c d])).to eq %w[a b c]
      run("build", "--capacity", "9", "small")
      expect_failure("small: the filters differ in size", "merge", "out", "a", "small")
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

    it "stay whole when a command fails or is killed" do
      run("build", "--capacity", "100", "kept", input: "a\n")
      before = File.binread(path_to("kept"))
      expect_failure("larger --capacity", "add", "kept", input: text(1..5000))
      expect_failure("missing: No such file", "build", "kept", "-", "missing", input: "b\n")
      streaming("add", "kept") do |input, _, _, waiter|
        # More than a pipe holds, so the command has begun to add when this returns.
        input.write("b\n" * 1_000_000)
        Process.kill(:KILL, waiter.pid) && waiter.join
      end
      BloomFilter.open(path_to("kept")) { expect_failure("kept: the filter is open for writing", "add", "kept") }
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
    %w[build no/such] => "no/such: No such file"
  }.each do |arguments, message|
    it("fails in one line for #{arguments.inspect}") { expect_failure(message, *arguments) }
  end
end
