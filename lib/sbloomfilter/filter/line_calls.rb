# frozen_string_literal: true

require_relative "../lines/backend"
require_relative "../lines/line_call"

class BloomFilter
  # The calls that read lines or records from a path or an IO. Each picks some of them, and returns
  # how many. Those are yielded without their endings, or written with them to +into+, which is much
  # faster. Any other keywords are those of Lines.
  module LineCalls
    # Adds each line, and picks the new ones, or with <tt>repeated: true</tt> all the others.
    #
    # No line is added until +into+ has it. <tt>claim: true</tt> adds it first, which is faster and
    # lets only one of several processes write it, but loses it if the write fails.
    def add_lines(source, into: nil, repeated: false, claim: false, **reading, &block)
      backend = Backend.new(self, Native::ADD, !repeated)
      LineCall.new(Lines.from(source, **reading), backend).run(into, claim:, &block)
    end

    # Adds nothing, and picks the lines that may be present.
    def select_lines(source, into: nil, **reading, &block) = look_up_lines(true, source, into, reading, &block)

    # Adds nothing, and picks the lines that are surely absent.
    def reject_lines(source, into: nil, **reading, &block) = look_up_lines(false, source, into, reading, &block)

    private

    # Lines that are consumed before they are written go faster, but a failed write loses them. That
    # matters only for an IO, which a later call can go on with.
    def look_up_lines(found, source, into, reading, claim: false, &block)
      backend = Backend.new(self, Native::CONTAINS, found)
      lines = Lines.from(source, **reading)
      LineCall.new(lines, backend).run(into, claim: claim || !lines.__send__(:io?), &block)
    end
  end
  private_constant :LineCalls
end
