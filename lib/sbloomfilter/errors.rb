# frozen_string_literal: true

class BloomFilter
  # The base of this gem's errors. Raised itself for what a kind of filter cannot do.
  class Error < StandardError; end

  # On any error from +add_new+, so that keys that now test as seen are not lost to the caller.
  module NewKeys
    # The new keys that were added before the error.
    attr_accessor :new_keys

    # Yields an Array for the new keys, and returns it or hands it to the error.
    def self.collect
      yield picked = []
      picked
    rescue StandardError => e
      e.extend(self).new_keys = picked unless e.frozen?
      raise
    end
  end

  # A new key would take the filter past its error rate. All that it held is still found.
  class FullError < Error
    include NewKeys
  end

  # Two filters, or a stored filter and the parameters asked for, do not match.
  class IncompatibleError < Error; end

  # A stored filter is damaged, foreign or too new, or a text cannot be split into lines.
  class FormatError < Error; end

  # A filter in Redis, or a part of it, is gone.
  class MissingError < Error; end
end
