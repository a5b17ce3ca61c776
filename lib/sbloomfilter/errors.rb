# frozen_string_literal: true

class BloomFilter
  # The base of this gem's errors. Raised itself for what a kind of filter cannot do.
  class Error < StandardError; end

  # A new key would take the filter past its error rate. All that it held is still found.
  class FullError < Error
    # When +add_new+ raises, the keys that it had added by then. Otherwise nil.
    attr_accessor :new_keys
  end

  # Two filters, or a stored filter and the parameters asked for, do not match.
  class IncompatibleError < Error; end

  # A stored filter is damaged, foreign or too new, or a text cannot be split into lines.
  class FormatError < Error; end

  # A filter in Redis, or a part of it, is gone.
  class MissingError < Error; end
end
