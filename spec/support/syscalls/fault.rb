# frozen_string_literal: true

module Syscalls
  # The gem broke a promise. The first line of the message says which.
  class Fault < StandardError
    # Runs the block for every case, so that one fault does not hide another. Each sort of fault is reported once,
    # with the cases that had it.
    def self.gather(cases)
      faults = cases.filter_map do |item|
        yield item
        nil
      rescue Fault => e
        [item, e]
      end.to_a
      sorts = faults.group_by { |_, fault| fault.summary.gsub(/\S*\d\S*/, "") }.values
      raise Fault, sorts.map { describe(*_1.transpose) }.join("\n\n") if faults.any?
    end

    def self.describe(cases, faults)
      summary, *details = faults.first.message.lines(chomp: true)
      [summary, "  in #{cases.size} case(s), first: #{cases.first}", *details].join("\n")
    end

    def summary = message.lines.first
  end
end
