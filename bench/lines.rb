# frozen_string_literal: true

# add_lines against sort, which does the same job, and wc, which only reads the file.

require_relative "support"

COUNT = 10_000_000
file = Bench.url_file(COUNT)
ours = lambda do |*capacity|
  Bench.run_script("#{__dir__}/distinct/add_lines.rb", *capacity, file, requires: %w[sbloomfilter])
end
jobs = {
  "LC_ALL=C sort -u | wc -l" => -> { Bench.run("sh", "-c", 'LC_ALL=C sort -u "$0" | wc -l', file) },
  "wc -l" => -> { Bench.run("wc", "-l", file) },
  "add_lines, m = 100M, k = 4" => -> { ours.call },
  "add_lines, sized for 1%" => -> { ours.call(COUNT.to_s) }
}
runs = Bench.best_of_turns(9, jobs, &:seconds)
sort, wc = runs.values.map(&:seconds)
rows = runs.map do |name, run|
  [name, run.seconds * 1e3, run.megabytes, Bench.ratio(sort / run.seconds), Bench.ratio(run.seconds / wc)]
end
Bench.table("10M URL lines, 510 MB", ["Program", "ms", "Peak MB", "Speed over sort", "Time over wc"], rows)
