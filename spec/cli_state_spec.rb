# frozen_string_literal: true

require_relative "support/command"

RSpec.describe "sbloomfilter, with a filter that others share" do
  include Command

  let(:uniq) { %w[uniq --state seen] }

  def wait_for_key(name, key)
    Timeout.timeout(Processes::PATIENCE) { sleep 0.01 until BloomFilter.open(path_to(name)) { _1.include?(key) } }
  end

  it "remembers across runs, and leaves nothing else behind" do
    expect(run(*uniq, input: "a\nb\r\r\na")).to eq "a\nb\r\n"
    expect(run(*uniq, input: "b\r\r\nc\nb\n")).to eq "c\nb\n"
    expect(Dir.children(directory)).to eq %w[seen]
    expect_failure("seen: the stored filter has error_rate", *uniq, "--error-rate", "0.1")
    expect_failure("seen: the stored filter has ignore_case", *uniq, "-i")
  end

  it "goes on from the first release's files" do
    %w[scalable one-line].each do |name|
      FileUtils.cp("#{Helpers::ROOT}/spec/fixtures/format-1/#{name}.bloom", path_to("seen"))
      expect(Array.new(2) { run(*uniq, input: "brand new\n") }).to eq ["brand new\n", ""]
    end
  end

  it "changes nothing in a dry run" do
    expect([run(*uniq, "--dry-run", input: "a\na\n"), Dir.children(directory)]).to eq ["a\n", []]
    run(*uniq, input: "a\n")
    expect([run(*uniq, "--dry-run", input: "a\nb\nb\n"), run(*uniq, "-d", input: "a\nb\nb\n")]).to eq %W[b\n a\nb\n]
  end

  it "keeps the lines of runs at once" do
    all = keys(150_000)
    paths = all.each_slice(50_000).map { |slice| file_with(text(slice), slice.first) }
    expect(race(3) { |index| attempt(*uniq, paths[index]).last }).to eq [0, 0, 0]
    expect(stored("seen").select_included(all).size).to eq all.size
  end

  it "stores a stream as it goes, beside an app, so that kill -9 loses nothing" do
    BloomFilter::Scalable.open(path_to("seen"), error_rate: 1e-9) do |app|
      streaming(*uniq) do |input, output, _, waiter|
        app << "ours"
        input.puts("ours")
        echo(input, output, "theirs")
        wait_for_key("seen", "theirs")
        Process.kill(:KILL, waiter.pid) && waiter.join
      end
    end
    expect(run(*uniq, input: "theirs\nmore\n")).to eq "more\n"
  end

  it "blocks no one while add waits for a pipe, and keeps its lines on TERM" do
    run("build", "--capacity", "1000", "seen", input: "a\n")
    streaming("add", "seen") do |input, _, errors, waiter|
      input.puts("b")
      wait_for_key("seen", "b")
      expect(run(*uniq, input: "b\nc\n")).to eq "c\n"
      Process.kill(:TERM, waiter.pid)
      expect([errors.read, waiter.value.termsig]).to eq ["", Signal.list["TERM"]]
    end
    expect(stored("seen").select_included(%w[a b c d])).to eq %w[a b c]
  end

  %i[TERM INT].each do |signal|
    def interrupted(signal, path, name)
      IO.popen(["cat", path]) do |stream|
        IO.popen([*command, *uniq, name, { in: stream, chdir: directory }]) do |output|
          output.sysread(100_001).tap { Process.kill(signal, output.pid) && sleep(0.1) } + output.read
        end
      end
    end

    it "prints each line of a stream whole and once when #{signal} comes while its reader is slow" do
      first = interrupted(signal, path = file_with(text(1..900_000)), "-")
      expect(first.size).to be < File.size(path)
      expect(first + run(*uniq, path) == File.read(path)).to be true
    end

    it "stores no line of a file when #{signal} comes" do
      interrupted(signal, path = file_with(text(1..900_000)), path)
      expect(stored("seen")).to be_empty
    end
  end

  it "prints nothing if an input is missing, and stores nothing if a file fails, so that it can be run again" do
    run(*uniq, input: "old\n")
    good = file_with(text(["old", *1..9000]), "good")
    expect(attempt(*uniq, "-", good, "cut.gz", input: "c\n")).to match ["", /cut.gz: No such file/, 2]
    whole = Zlib.gzip(text(8000..20_000))
    expect_failure("truncated", *uniq, good, file_with(whole.chop, "cut.gz"))
    file_with(whole, "cut.gz")
    expect(Array.new(2) { run(*uniq, good, "cut.gz") }).to eq [text(1..20_000), ""]
  end

  it "stores no line that could not be written" do
    path = file_with(text(1..1000))
    system(*command, *uniq, path, out: "/dev/full", err: path_to("errors"), chdir: directory)
    expect(File.read(path_to("errors"))).to eq "sbloomfilter: standard output: No space left on device\n"
    expect(stored("seen")).to be_empty
  end

  it "ends under a parent that waits before it reads" do
    streaming(*uniq) do |input, output, _, waiter|
      input.puts("a") || input.close
      expect([Timeout.timeout(Processes::PATIENCE) { waiter.value.exitstatus }, output.read]).to eq [0, "a\n"]
    end
  end

  it "prints no line of a stream that a full state cannot store" do
    runs = Array.new(2) { attempt(*uniq, "--capacity", "10000", input: text(1..12_000)) }
    expect(runs).to match [[text(stored("seen").select_included(1..12_000)), /--grow/, 2], ["", /--grow/, 2]]
  end

  it "prints no more lines of a file than a full state could store" do
    printed, errors, = attempt(*uniq, "--capacity", "10000", file_with(text(1..30_000)))
    expect([printed.count("\n"), errors, stored("seen")]).to match [be >= 10_000, /--grow/, be_empty]
    expect(run(*uniq, file_with(printed))).to eq printed
    expect(stored("seen").size).to be_within(50).of(printed.count("\n"))
  end

  it "keeps its rate when it grows in the middle of storing a file's lines" do
    BloomFilter::Scalable.open(path_to("seen"), capacity: 2_000_000, error_rate: 0.01) { _1.add_all(0...1_500_000) }
    run(*uniq, file_with(text(1_500_000...2_600_000)))
    expect(stored("seen").reject_included(0...2_600_000)).to be_empty
    expect(measured_rate(stored("seen"), 200_000)).to be <= 0.0025
  end

  it "stores a file's lines in the filter of a rebuild that ends meanwhile, beside the app's" do
    BloomFilter::Scalable.open(path_to("seen"), error_rate: 1e-9) do |app|
      streaming(*uniq, file_with(text(1..900_000))) do |_, output, _, waiter|
        app.rebuild { (_1 << "built") && output.read(File.size(path_to("input.txt"))) && (app << "ours") }
        expect([waiter.value.exitstatus, app.reject_included(["built", "ours", *1..900_000])]).to eq [0, []]
      end
    end
  end

  it "brings back no key that the app clears during a run" do
    BloomFilter::Scalable.open(path_to("seen"), capacity: 1_000_000, error_rate: 1e-9) do |app|
      app << "old"
      streaming(*uniq, file_with(text(1..900_000))) do |_, output, _, waiter|
        output.read(3_000_000) && app.clear && output.read
        expect([waiter.value.exitstatus, app.reject_included(["old", *1..900_000])]).to eq [0, ["old"]]
      end
    end
  end

  it "advises --grow for a full state, which then works" do
    expect_failure("--grow", *uniq, "--capacity", "100", input: text(1..5000))
    expect(run(*uniq, "--capacity", "100", "--grow", input: text(1..5000))).to end_with "5000\n"
    expect(run(*uniq, "--capacity", "9000", input: "5001\n")).to eq "5001\n"
    run("add", "seen", input: text(5001..9000))
    expect(stored("seen").select_included(1..9000).size).to eq 9000
  end

  it "prints a line again a window after it was printed, however often it came meanwhile" do
    streaming(*uniq, "--window", "0.4s", "--capacity", "100") do |input, output|
      start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
      echo(input, output, "a")
      Timeout.timeout(Processes::PATIENCE) { input.puts("a") until output.wait_readable(0.05) }
      expect([output.gets, Process.clock_gettime(Process::CLOCK_MONOTONIC) - start]).to match ["a\n", be >= 0.4]
    end
  end
end
