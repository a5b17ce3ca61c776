# frozen_string_literal: true

# The sbloomfilter command against sort, awk and DCSO's bloom, with start-up included.

require_relative "support"

ENV["LC_ALL"] = "C"
OURS = [*Bench::RUBY, File.join(Bench::ROOT, "exe/sbloomfilter")].join(" ")
SIZED = "--capacity 10M --error-rate 0.01"
file = Bench.url_file(10_000_000)
shell = ->(command, rounds = 5) { Bench.run("sh", "-c", command, file, rounds:) }

jobs = { sort: 'sort -u "$0" | wc -l', count: "#{OURS} count \"$0\"", sized: "#{OURS} count #{SIZED} \"$0\"" }
best = Bench.best_of_turns(7, jobs.transform_values { |command| -> { shell.call(command, 1) } }, &:seconds)
installed = ->(name) { system("command -v #{name} >/dev/null") }
awks = %w[mawk gawk].select(&installed).to_h { |name| [name, shell.call("#{name} '!seen[$0]++' \"$0\" >/dev/null", 1)] }
awk_name, awk = awks.min_by { |_, run| run.seconds }
pairs = {
  "count, sort -u | wc -l" => best.values_at(:count, :sort),
  "uniq, #{awk_name}" => [shell.call("#{OURS} uniq \"$0\" >/dev/null"), awk],
  "count #{SIZED}, sort" => best.values_at(:sized, :sort),
  "uniq #{SIZED}, #{awk_name}" => [shell.call("#{OURS} uniq #{SIZED} \"$0\" >/dev/null"), awk]
}

if installed.call("bloom")
  ours, theirs = %w[ours.bloom dcso.bloom].map { |name| Bench.scratch(name) }
  create = shell.call("bloom create -p 0.01 -n 10000000 #{theirs} <\"$0\"", 2)
  pairs["build --error-rate 0.01, bloom create"] =
    [shell.call("#{OURS} build --error-rate 0.01 #{ours} \"$0\""), create]
  pairs["build #{SIZED}, bloom create"] = [shell.call("#{OURS} build #{SIZED} #{ours} \"$0\""), create]
  pairs["check, bloom check"] = [shell.call("#{OURS} check #{ours} \"$0\" >/dev/null"),
                                 shell.call("bloom check #{theirs} <\"$0\" >/dev/null", 2)]
else
  warn "skipped DCSO's bloom: install golang-github-dcso-bloom-cli"
end
pairs["start-up, ruby -e 1"] = [shell.call("#{OURS} count </dev/null", 20), shell.call("#{RbConfig.ruby} -e 1", 20)]

rows = pairs.map do |name, (us, them)|
  [name, us.seconds * 1e3, them.seconds * 1e3, Bench.ratio(them.seconds / us.seconds), us.megabytes, them.megabytes]
end
Bench.table("10M URL lines", ["Ours, theirs", "Ours, ms", "Theirs, ms", "Speed", "Ours, MB", "Theirs, MB"], rows)

large = Bench.url_file(100_000_000)
rows = [%w[count count], %w[uniq uniq], ["count #{SIZED}", "count --capacity 100M --error-rate 0.01"]].map do |commands|
  small, big = commands.zip([file, large]).map do |command, path|
    shell.call("#{OURS} #{command} #{path} >/dev/null", 2)
  end
  [commands.last, small.seconds * 100, big.seconds * 10, Bench.ratio(big.seconds / small.seconds / 10), big.megabytes]
end
Bench.table("100M URL lines", ["Command", "ns a line at 10M", "ns a line at 100M", "Time a line", "MB at 100M"], rows)
