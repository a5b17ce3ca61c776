# frozen_string_literal: true

# The 2007 benchmark: count the distinct lines of a file.

require_relative "support"

file = ARGV.fetch(0, Bench::WEB2)
abort "#{file}: not a readable file" unless File.file?(file) && File.readable?(file)
file = File.expand_path(file)
Dir.chdir(Bench::ROOT)

script = lambda do |*command, library: "sbloomfilter", rounds: 15|
  Bench.run_script(*command, file, requires: [*library], rounds:)
end
runs = {
  "Ruby + BitSet, m = 1M" => script.call("examples/bf.rb", library: "zlib", rounds: 1),
  "Pure Ruby with early exit, m = 1M" => script.call("bench/distinct/early_exit.rb", library: "zlib"),
  "Ours with CRC32, m = 1M" => script.call("bench/distinct/crc32.rb", "1000000", "4", "0"),
  "Ours by default, m = 100M" => script.call("examples/sbf.rb"),
  "Ours with add_lines, m = 100M" => script.call("bench/distinct/add_lines.rb"),
  "Ruby Hash" => script.call("examples/hash-distinct.rb", library: nil),
  "sort | uniq | wc -l" => Bench.run("sh", "-c", 'export LC_ALL=C; sort "$0" | uniq | wc -l', file, rounds: 7)
}

counts = runs.transform_values { |run| Integer(run.output[/\d+/]) }
rows = runs.map do |name, run|
  [name, counts[name], (counts["Ruby Hash"] - counts[name]).clamp(0..), run.seconds * 1e3, run.megabytes,
   Bench.ratio(runs.values.first.seconds / run.seconds)]
end
Bench.table("Distinct lines of #{file}, k = 4", ["Program", "Count", "Keys lost", "ms", "Peak MB", "Speed"], rows)
