# frozen_string_literal: true

# The sbloomfilter command against the fastest tools for each job, with the default options and
# start-up included. Arguments pick the tables, and ROUNDS sets how often each command runs.

require "shellwords"
require_relative "inputs"

ENV["LC_ALL"] = "C"
$stdout.sync = true
ROUNDS = Integer(ENV.fetch("ROUNDS", 5))
OURS = [*Bench::RUBY, File.join(Bench::ROOT, "exe/sbloomfilter")].shelljoin
FILTER = Bench.scratch("command.bloom").shellescape

# A job is a shell command that prints a count, with the file in $0, and a test that it can run.
Job = Struct.new(:command, :test)

def ours(arguments) = Job.new("#{OURS} #{arguments}", "true")

def tool(command) = Job.new(command, "command -v #{command.split.first} || exit")

def duckdb(query, options = "HEADER false", tail = "wc -l")
  code = "import duckdb, sys; duckdb.execute(\"SET enable_progress_bar = false\")\n" \
         "duckdb.execute(\"COPY (#{query}) TO '/dev/stdout' (#{options})\".replace('FILE', repr(sys.argv[1])))"
  Job.new("python3 -c #{code.shellescape} \"$0\" | #{tail}", "python3 -c 'import duckdb'")
end

def best_runs(file, jobs)
  present = jobs.select { |_, job| system(job.test, out: File::NULL, err: File::NULL) }
  timed = present.transform_values { |job| -> { Bench.run("sh", "-c", job.command, file) } }
  Bench.best_interleaved(ROUNDS, timed, &:seconds)
end

def compare(title, file, jobs)
  runs = best_runs(file, jobs)
  rows = jobs.keys.map do |name|
    run = runs[name] or next [name, "skipped", "", "", ""]
    [name, run.output.to_i, run.seconds * 1e3, Bench.ratio(run.seconds / runs.values.first.seconds), run.megabytes]
  end
  Bench.table(title, ["Command", "Count", "ms", "Time over the first", "Peak MB"], rows)
end

LINES = "read_csv(FILE, header = false, columns = {'line': 'VARCHAR'}, auto_detect = false)"
COUNT = { "count" => ours('count "$0"'), "cuniq --mode near-exact" => tool('cuniq --mode near-exact "$0"') }.freeze
UNIQ = { "uniq" => ours('uniq "$0" | wc -l'), "zet union" => tool('zet union "$0" | wc -l'),
         "xuniq" => tool('xuniq <"$0" | wc -l'),
         "DuckDB" => duckdb("SELECT DISTINCT line FROM #{LINES}") }.freeze

TABLES = {
  "count" => -> { compare("10M URLs", Inputs.urls, COUNT) },
  "uniq" => -> { compare("10M URLs, into a pipe", Inputs.urls, UNIQ) },
  "huniq" => lambda {
               compare("10M URLs, into a pipe", Inputs.urls,
                       { **UNIQ.slice("uniq"), "huniq" => tool('huniq <"$0" | wc -l') })
             },
  "csv" => lambda do
    theirs = duckdb("SELECT DISTINCT ON (email) * FROM read_csv(FILE)", "HEADER true")
    compare("10M CSV records", Inputs.csv, "uniq --key" => ours('uniq -k email "$0" | wc -l'), "DuckDB" => theirs)
  end,
  "jsonl" => lambda do
    theirs = duckdb("SELECT DISTINCT ON (email) * FROM read_json(FILE)", "FORMAT json")
    compare("10M JSON records", Inputs.jsonl, "uniq --key" => ours('uniq -k email "$0" | wc -l'), "DuckDB" => theirs)
  end,
  "compressed" => lambda do
    { "gzip" => "gz", "zstd" => "zst" }.each do |program, suffix|
      compare("10M URLs in #{program}", Inputs.compressed(program, suffix),
              "count" => ours('count "$0"'), "#{program} -t" => tool("#{program} -qt \"$0\""),
              "count of the plain file" => ours("count #{Inputs.urls.shellescape}"))
    end
  end,
  "state" => lambda do
    state = "uniq --state #{FILTER} \"$0\" | wc -l"
    compare("10M URLs, into a pipe", Inputs.urls, **UNIQ.slice("uniq"),
            "uniq --state, all new" => Job.new("rm -f #{FILTER}; #{OURS} #{state}", "true"),
            "uniq --state, all seen" => ours(state))
  end,
  "check" => lambda do
    system("echo ada | #{OURS} build --force --capacity 170M #{FILTER}", exception: true)
    jobs = { "--version" => ours("--version >/dev/null"),
             "check --no-verify -e" => ours("check --no-verify -e ada #{FILTER} | wc -l") }
    compare("One value in a filter of 1 GB", FILTER, jobs)
  end,
  "short" => -> { compare("10M lines of 8 bytes", Inputs.short, COUNT) },
  "long" => -> { compare("500,000 lines of 1 KB", Inputs.long, COUNT) },
  "repeats" => -> { compare("10M URLs, 90% of them repeats", Inputs.repeats, COUNT) },
  "log" => lambda do
    compare("10M log lines with repeats", Inputs.log, COUNT)
    compare("The same, into a pipe", Inputs.log, UNIQ)
  end,
  "stdin" => lambda do
    piped = COUNT.transform_values { |job| Job.new("cat \"$0\" | #{job.command.sub(' "$0"', "")}", job.test) }
    compare("10M URLs from a pipe", Inputs.urls, piped)
  end,
  "100M" => -> { compare("100M URLs", Bench.url_file(100_000_000), COUNT) }
}.freeze

(ARGV.empty? ? TABLES.values : TABLES.fetch_values(*ARGV)).each(&:call)
FileUtils.rm_f(Bench.scratch("command.bloom"))
