# frozen_string_literal: true

require_relative "backend"
require_relative "line_call"

class BloomFilter
  # Picks lines as +add_lines+ does, but adds them to a local filter only at +commit+. Until then it
  # keeps the digests of the new ones.
  class Transaction < Backend
    def initialize(filter, repeated:)
      super(filter, Native::ADD, !repeated)
      @pending = Native::Transaction.new(@config)
    end

    def add_lines(lines, into) = LineCall.new(lines, self).run(into, claim: true)

    def start(pipeline, threads) = super(pipeline, @threads = threads)

    def round = @pending.round(@pipeline, @filter)

    # It waits for a rebuild to end.
    def commit = @pending.commit(@filter, @threads || 1)
  end
  private_constant :Transaction
end
