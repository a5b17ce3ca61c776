# frozen_string_literal: true

# Runs a script, then prints the seconds that it took, which leave out Ruby's start-up.

script = File.expand_path(ARGV.shift)
start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
load script
puts Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
