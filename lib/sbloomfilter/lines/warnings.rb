# frozen_string_literal: true

class BloomFilter
  # Passes on each warning about an input once, as soon as it is known.
  class Warnings
    # The block gets each message, and whether it matters only to a filter that is kept.
    def initialize(pipeline, key, &report)
      @pipeline = pipeline
      @key = key
      @report = report
      @passed = 0
      @missing = []
    end

    def after_round(counts)
      @pipeline.warnings.drop(@passed).each { |warning| @report.call(*warning) } if counts.warnings > @passed
      @passed = counts.warnings
    end

    # For the end of the input, or a pause in it. JSON has no header that could show a name to be wrong.
    def check_key(counts)
      return if counts.keyed.zero? && counts.keyless.zero?

      missing = @key.values_at(*@pipeline.missing_parts)
      missing = [@key.join(",")] if missing.empty? && counts.keyed.zero? && @key.any?
      (missing - @missing).each { |part| @report.call("no record has the key #{part}", false) }
      @missing |= missing
    end

    def finish(counts)
      records = counts.broken == 1 ? "record was" : "records were"
      @report.call("#{counts.broken} broken #{records} left out", false) if counts.broken.positive?
    end
  end
  private_constant :Warnings
end
