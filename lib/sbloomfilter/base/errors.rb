# frozen_string_literal: true

require_relative "new_keys"

class BloomFilter
  # The base of this gem's errors. Raised itself for what a kind of filter cannot do.
  class Error < StandardError; end

  # A new key would take the filter past its error rate. All that it held is still found.
  class FullError < Error
    include NewKeys
  end

  # Two filters, or a stored filter and the parameters asked for, do not match.
  class IncompatibleError < Error; end

  # A stored filter is damaged, foreign or too new, or an input cannot be split into lines.
  class FormatError < Error; end

  # A filter's file, or its keys in Redis, went missing while it was in use.
  class MissingError < Error
    # The filter that +flush+ or +close+ was called on. If its file was deleted or replaced, it is
    # still open, and can be saved elsewhere.
    attr_accessor :filter
  end
end
