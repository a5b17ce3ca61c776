# frozen_string_literal: true

RSpec.describe BloomFilter, "#add_lines, among threads" do
  let(:filter) { BloomFilter::Scalable.new(error_rate: 1e-9) }

  # Each is large enough for several threads to own segments. A high rate shows any change of order.
  {
    "has room" => -> { BloomFilter.new(capacity: 6_000_000, error_rate: 0.005) },
    "has several lines a key" => -> { BloomFilter.new(capacity: 1_200_000, error_rate: 1e-9) },
    "grows" => -> { BloomFilter::Scalable.new(capacity: 330_000, error_rate: 1e-12) }
  }.each do |name, make|
    it "gives the bits and the output of single adds to a filter that #{name}" do
      random = Random.new(2)
      numbers = Array.new(600_000) { random.rand(2_000_000) }
      path = file_with(numbers.join("\n"))
      expected = (single = make.call).add_new(numbers).join("\n") << "\n"
      [1, 2, 5].each do |threads|
        (threaded = make.call).add_lines(path, into: into = StringIO.new, claim: true, threads:)
        expect([into.string == expected, threaded == single, threaded.fill_ratio]).to eq [true, true, single.fill_ratio]
      end
    end
  end

  it "leaves an IO at the line that found the filter full" do
    small = described_class.new(capacity: 450_000, error_rate: 1e-9)
    File.open(file_with((1..900_000).to_a.join("\n"))) do |file|
      expect { small.add_lines(file, threads: 3) }.to raise_error(BloomFilter::FullError)
      line = file.gets.to_i
      expect([small.num_set, small.select_included((line - 1)..(line + 9000))]).to eq [line - 1, [line - 1]]
    end
  end

  it "lets other threads use the filter while a pipe is busy or idle, until it is stopped" do
    [%w[yes], %w[cat]].each do |program|
      IO.popen(program, "r+") do |pipe|
        pipe.puts("y")
        lines = BloomFilter::Lines.new(pipe)
        reading = Thread.new { filter.clear.add_lines(lines) }
        Timeout.timeout(Processes::PATIENCE) { sleep 0.01 until lines.keyed.positive? && filter.include?("y") }
        expect([filter.add?("mine"), lines.stop && reading.value]).to eq [filter, 1]
      end
    end
  end

  it "raises in a child that a signal handler forks, and goes on in the parent" do
    code = <<~RUBY
      reader, writer = IO.pipe
      trap(:USR1) { (child = fork) && Thread.new { Process.wait(child) && writer.puts("b") || writer.close } }
      Thread.new { writer.puts("a"); sleep 0.1; Process.kill(:USR1, Process.pid) }
      puts((BloomFilter.new(99).add_lines(reader) rescue $!.message[/forked/]))
    RUBY
    expect(Timeout.timeout(Processes::PATIENCE) { script(code) }).to eq "forked\n2\n"
  end

  describe "in a child that has given the number of the pipeline's descriptor to another file" do
    # The pipeline's own descriptor is the last one that is open on the pipe.
    let(:setup) do
      <<~RUBY
        reader, writer = IO.pipe
        writer.puts("a")
        wait = ->(filter) { sleep 0.01 until filter.include?("a") }
        reuse = lambda do
          ios = (3..63).filter_map { |number| IO.for_fd(number, autoclose: false) rescue nil }
          ios.reverse.find { _1.stat.ino == reader.stat.ino }.reopen(File.open(File::NULL))
        end
        filter = BloomFilter.new(99)
      RUBY
    end

    it "does not close it when the call ends" do
      expect(script(setup + <<~RUBY)).to eq "true"
        other = nil
        trap(:USR1) { (child = fork) ? Process.wait(child) && writer.close : other = reuse.call }
        Thread.new { wait.call(filter) || Process.kill(:USR1, Process.pid) }
        filter.add_lines(reader) rescue print other.stat.chardev?
      RUBY
    end

    it "does not close it when another thread's call is collected" do
      expect(script(setup + <<~RUBY)).to eq "true"
        Thread.new { filter.add_lines(reader) }
        wait.call(filter)
        Process.wait(fork { reuse.call.then { |other| 3.times { GC.start } && print(other.stat.chardev?) } })
      RUBY
    end
  end

  it "leaves no thread or file behind an abandoned Enumerator" do
    code = <<~RUBY
      filter = BloomFilter.new(capacity: 1000)
      200.times { |index| filter.clear.enum_for(:add_lines, ARGV[0]).next && index % 20 == 0 && GC.start }
      GC.start
      print Dir.children("/dev/fd").size, " ", Dir.glob("/proc/self/task/*").size
    RUBY
    expect(script(code, file_with(text(1..200_000))).split.map(&:to_i)).to match [be < 30, be < 4]
  end

  it "reads its first gzip in a signal handler and in a Ractor" do
    count = "BloomFilter.new(99).add_lines(#{file_with(Zlib.gzip("a\nb\n")).dump})"
    expect(script("trap(:USR1) { print #{count}; exit }; Process.kill(:USR1, $$); sleep")).to eq "2"
    expect(script("ractor = Ractor.new { #{count} }; print((ractor.take rescue ractor.value))")).to eq "2"
  end
end
