# frozen_string_literal: true

# Every peer that is installed, at a measured rate of 1%. PEER_PATH lists the folders of gems that
# are not installed, separated by colons: each folder is tried for each gem, as two of them ship
# a library of the same name. PYTHON names a Python with rbloom. BOOST names a program that takes
# a number of keys and prints lines as core/ does. KEYS=1000000 runs one size, and CHART=1 redraws
# the chart in docs/.

require_relative "chart"
require_relative "support"

SIZES = ENV.fetch("KEYS", "1000000,100000000").split(",").map { |count| Integer(count) }
GEMS = %w[fast_bloom_filter bloom_fit bloomfilter-rb].freeze
PYTHON = ENV.fetch("PYTHON", "python3")
# A Set of 100M such keys would need about 13 GB.
LARGEST_SET = 10_000_000

def works?(*command) = system(*command, out: File::NULL, err: File::NULL)

def load_flags(library)
  choices = [[], *ENV.fetch("PEER_PATH", "").split(":").map { |folder| ["-I#{folder}"] }]
  choices.find { |flags| works?(RbConfig.ruby, *flags, "-r#{library}", "-e", "") }
end

def figures(output) = output.split.map { |text| Float(text, exception: false) || text }

def row(*cells, rate) = [*cells, format("%.2f%%", rate * 100)]

flags = GEMS.to_h { |library| [library, load_flags(library)] }
worker = "#{__dir__}/peers/worker.rb"
python = [PYTHON, "#{__dir__}/peers/rbloom_worker.py"] if works?(PYTHON, "-c", "import rbloom")
commands = {
  "sbloomfilter" => [RbConfig.ruby, worker], "Set" => [RbConfig.ruby, worker],
  **flags.transform_values { |found| found && [RbConfig.ruby, *found, worker] },
  "rbloom" => python, "rbloom, hashes cached" => python
}
cargo = %W[cargo run --quiet --release --locked --manifest-path #{__dir__}/core/Cargo.toml --target-dir
           #{Bench.scratch("target")}]

rows = SIZES.flat_map do |count|
  files = [Bench.url_file(count), Bench.probe_file(count), Bench.absent_file(count)]
  arguments = [count.to_s, (15_000_000 / count).clamp(1..).to_s, *files]
  measured = commands.map do |name, command|
    skipped = command ? ("too large" if name == "Set" && count > LARGEST_SET) : "not installed"
    next [name, count, "skipped: #{skipped}", *[""] * 4] if skipped

    warn "#{name}, #{Bench.figure(count)} keys"
    row(name, count, *figures(Bench.run(*command, name, *arguments).output))
  end
  natives = [cargo, *ENV.fetch("BOOST", nil)].flat_map { |command| Bench.run(*command, count.to_s).output.lines }
  measured << ["Boost.Bloom", count, "skipped: not installed", *[""] * 4] unless ENV.key?("BOOST")
  measured + natives.map do |line|
    name, add, query, *rest = figures(line)
    row("Native: #{name}", count, "-", query, add, *rest)
  end
end
queries = rows.select { |name, count, add| count == 1_000_000 && add.is_a?(Float) && !name.include?("cached") }
bars = queries.to_h { |cells| cells.values_at(0, 3) }
Chart.bars("peers", "Nanoseconds for one query, 1M 50-byte URLs at 1%", bars) if ENV["CHART"]
Bench.table("50-byte URLs, and 16-byte keys in the native rows",
            ["Filter", "Keys", "Add, ns", "Query, ns", "Batch add, ns", "Bits a key", "Measured rate"], rows)

loops = {
  "sbloomfilter" => [[*Bench::RUBY, "-rsbloomfilter"], "../examples/sbf.rb"],
  "Hash" => [[RbConfig.ruby], "../examples/hash-distinct.rb"],
  "bloomfilter-rb" => [[RbConfig.ruby, *flags["bloomfilter-rb"], "-rbloomfilter-rb"], "peers/bloomfilter_rb_loop.rb"]
}
loops.delete("bloomfilter-rb") unless flags["bloomfilter-rb"]
jobs = loops.transform_values do |ruby, script|
  -> { Float(Bench.run(*ruby, "#{__dir__}/timed.rb", "#{__dir__}/#{script}", Bench::WEB2).output.lines.last) }
end
times = Bench.best_interleaved(21, jobs)
Bench.table("The 2007 loop on web2, m = 100M, k = 4", ["Filter", "ms", "Time over ours"],
            times.map { |name, time| [name, time * 1e3, Bench.ratio(time / times["sbloomfilter"])] })
