# frozen_string_literal: true

# Counts the instructions that the core runs for a key. The arguments are the qemu command for examples/probes.rs.

require "open3"

KEYS = 256
CALLS = { fixed: %w[contains add contains_each add_each], counting: %w[contains add count delete] }.freeze

# qemu 8.1 renamed the first of these.
LOG_EACH = { "QEMU_SINGLESTEP" => "1", "QEMU_ONE_INSN_PER_TB" => "1", "QEMU_LOG" => "exec,nochain" }.freeze

def instructions(*arguments)
  log, status = Open3.capture2e(LOG_EACH, *ARGV, *arguments.map(&:to_s))
  status.success? ? log.scan(/^Trace/).size : abort(log.lines.grep_v(/^Trace/).join)
end

puts "| Kind | Call | Portable | NEON |", "|---|---|---|---|"
CALLS.each do |kind, calls|
  calls.each do |call|
    # A run with no keys counts all that is not the call.
    counts = %w[portable vectors].map { |cpu| instructions(kind, call, cpu, KEYS) - instructions(kind, call, cpu, 0) }
    puts "| #{kind} | `#{call}` | #{counts.map { |count| count.fdiv(KEYS).round }.join(" | ")} |"
  end
end
