# frozen_string_literal: true

require_relative "support"

# The files that the command is timed on. Each is made on first use.
module Inputs
  COUNT = 10_000_000

  module_function

  def urls = Bench.url_file(COUNT)

  def short = by_awk("short.txt", 'printf "%07d\n", i * 7919 % n')

  def long = by_awk("long.txt", 'printf "%01000d\n", i', COUNT / 20)

  def repeats = by_awk("repeats.txt", 'printf "https://example.com/sections/articles/%012d\n", rand() * n / 10')

  # A log in which a few lines are very common. The ranks follow Zipf's law, and about 2M lines are distinct.
  def log
    by_awk("zipf.log", 'k = int(n ^ rand())
                        printf "level=info method=GET path=/articles/%d user=%d status=200\n", k, k * 7919 % 100003')
  end

  # In these two, each email comes twice.
  def csv
    by_awk("users.csv", 'if (!i) print "id,email,city,total"
                         printf "%d,user%d@example.com,City %d,%.2f\n", i, i * 7919 % (n / 2), i % 977, rand() * 999')
  end

  def jsonl
    by_awk("users.jsonl", 'printf "{\"id\":%d,\"email\":\"user%d@example.com\",\"city\":\"City %d\",\"total\":%.2f}\n",
                                  i, i * 7919 % (n / 2), i % 977, rand() * 999')
  end

  def compressed(program, suffix) = made("urls.#{suffix}", program, "-c", urls)

  def by_awk(name, line,
             count = COUNT) = made(name, "awk", "BEGIN { n = #{count}; for (i = 0; i < n; i++) { #{line} } }")

  def made(name, *command)
    path = Bench.scratch(name)
    File.rename("#{path}.part", path) if !File.exist?(path) && system(*command, out: "#{path}.part", exception: true)
    path
  end
end
