# frozen_string_literal: true

# Each way to call add_lines, at a rate that loses no line, against a Set that is filled in Ruby.

require "set"
require_relative "support"
require "sbloomfilter"

COUNT = 10_000_000
file = Bench.url_file(COUNT)
adding = lambda do |**options, &block|
  -> { BloomFilter.new(capacity: COUNT, error_rate: 1e-9).add_lines(file, **options, &block) }
end
sink = File.open(File::NULL, "w")
jobs = {
  "add_lines" => adding.call,
  "add_lines, threads: 1" => adding.call(threads: 1),
  "add_lines, into: and claim: true" => adding.call(into: sink, claim: true),
  "add_lines, into:" => adding.call(into: sink),
  "add_lines with a block" => adding.call { nil },
  "File.foreach into a Set" => -> { Set.new(File.foreach(file, chomp: true)).size }
}
rows = jobs.map do |name, job|
  count = nil
  seconds = Bench.best(name.end_with?("Set") ? 1 : 3) { count = job.call }
  [name, count, seconds * 1e3]
end
Bench.table("10M URL lines, 510 MB", %w[Call Count ms], rows)
