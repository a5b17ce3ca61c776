# frozen_string_literal: true

require "etc"
require "fileutils"
require "open3"
require "rbconfig"
require "tempfile"

# What the benchmarks share: test data, timing and tables.
module Bench
  ROOT = File.expand_path("..", __dir__)
  LIB = File.join(ROOT, "lib")
  SCRATCH = File.join(ROOT, "tmp", "bench")
  RUBY = [RbConfig.ruby, "-I#{LIB}"].freeze
  WEB2 = "/usr/share/dict/web2"

  Run = Struct.new(:output, :seconds, :megabytes)

  $LOAD_PATH.unshift(LIB)

  module_function

  # 50 bytes, distinct for each index.
  def url(index)
    format("https://example.com/%<site>08x/articles/%<index>012d", site: (index * 2_654_435_761) & 0xffffffff, index:)
  end

  def scratch(name) = File.join(FileUtils.mkdir_p(SCRATCH).first, name)

  # A file of the URLs at the indices that the block gives, made on first use. A child makes it,
  # as its garbage would scatter the Strings that this process reads later.
  def lines_file(name, count)
    path = scratch("#{name}-#{count}.txt")
    return path if File.size?(path) == count * 51

    Process.wait(fork { File.open(path, "w") { |file| count.times { |line| file << url(yield(line)) << "\n" } } })
    path
  end

  def url_file(count) = lines_file("urls", count, &:itself)

  # Half are among the first +added+ URLs, in no order that a branch predictor can learn.
  def probe_file(added)
    random = Random.new(1)
    lines_file("probes-#{added}", 10**6) { random.rand(2 * added) }
  end

  def absent_file(added) = lines_file("absent-#{added}", 10**6) { |line| added + line }

  def urls(count) = File.readlines(url_file(count), chomp: true)

  def probes(added) = File.readlines(probe_file(added), chomp: true)

  def seconds
    start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    yield
    Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
  end

  # The fastest of several rounds. Each gets a fresh result of +setup+, made off the clock.
  def best(rounds, setup = -> {})
    Array.new(rounds) do
      subject = setup.call
      GC.start
      seconds { yield subject }
    end.min
  end

  # The fastest time of each job. The jobs take turns, so a busy moment slows them all alike.
  def best_interleaved(rounds, jobs, &seconds)
    results = Array.new(rounds) { jobs.values.map(&:call) }.transpose
    jobs.keys.zip(results.map { |all| all.min_by(&seconds || :itself) }).to_h
  end

  # Times a `while` loop that calls +method+ with each key. A block would cost more than the call.
  def each_call(subject, method, keys)
    caller = Module.new
    caller.module_eval <<~RUBY, __FILE__, __LINE__ + 1
      def self.run(subject, keys)
        index = -1
        count = keys.size
        subject.#{method}(keys[index]) while (index += 1) < count # subject.insert(keys[index]) while ...
      end
    RUBY
    seconds { caller.run(subject, keys) }
  end

  # The fastest of several runs of a command, with its peak memory from GNU time.
  def run(*command, rounds: 1)
    Tempfile.create do |report|
      Array.new(rounds) do
        output = status = nil
        time = seconds { output, status = Open3.capture2("/usr/bin/time", "-f%M", "-o#{report.path}", *command) }
        abort "failed: #{command.join(" ")}" unless status.success?
        Run.new(output, time, File.read(report.path).to_i * 1024 / 1e6)
      end.min_by(&:seconds)
    end
  end

  # Runs a script in a new Ruby, and times the script alone.
  def run_script(script, *arguments, requires: [], rounds: 1)
    Array.new(rounds) do
      run = run(*RUBY, *requires.map { |name| "-r#{name}" }, File.join(__dir__, "timed.rb"), script, *arguments)
      run.tap { run.seconds = Float(run.output.lines.last) }
    end.min_by(&:seconds)
  end

  def figure(number)
    return number.round.to_s.reverse.scan(/\d{1,3}/).join(",").reverse if number.is_a?(Integer) || number >= 99.95

    format("%#.3g", number)
  end

  def ratio(number) = "#{figure(number)}×"

  def cell(value) = value.is_a?(Numeric) ? figure(value) : value.to_s.gsub("|") { "\\|" }

  def line(cells, widths) = "| #{cells.zip(widths).map { |text, width| text.ljust(width) }.join(" | ")} |"

  # Prints Markdown, so that the docs can take it as it is.
  def table(title, header, rows)
    cells = [header, *rows].map { |row| row.map { |value| cell(value) } }
    widths = cells.transpose.map { |column| column.map(&:size).max }
    cells.insert(1, widths.map { |width| "-" * width })
    puts "", "#{title} (Ruby #{RUBY_VERSION}, #{Etc.nprocessors} cores)", ""
    cells.each { |row| puts line(row, widths) }
  end
end
