# frozen_string_literal: true

require_relative "../base/config"
require_relative "line_calls"

class BloomFilter
  # Many keys in one call, with the same answers as one at a time, for a filter in any place.
  #
  # Each call applies one of Native's operations to every key, and picks the keys with the +wanted+
  # answer. A class that includes this has +pick_from_array+, +find_each+, +any_answer?+,
  # +answer_lines+ and +slice_size+, and may override the rest with faster ways.
  module Batches
    include LineCalls

    # Adds the keys of any Enumerable, and returns how many were new. A block gives each item's key.
    def add_all(items, &) = pick(Native::ADD, true, items, nil, &)

    # Adds the keys, and returns an Array of the items that were new, in order. It appends them to
    # +into+ as it goes, so that Array is right however the call ends.
    def add_new(items, into: [], &key_of)
      raise TypeError, "into must be an Array, not #{into.class}" unless into.is_a?(Array)
      raise FrozenError.new("can't modify frozen Array given as into:", receiver: into) if into.frozen?

      NewKeys.collect(into) { pick(Native::ADD_IF_NEW, true, items, into, &key_of) }
    end

    # Returns an Array of the items that may be present, in order.
    def select_included(items, &key_of) = pick(Native::CONTAINS, true, items, picked = [], &key_of) && picked

    # Returns an Array of the items that are surely absent, in order.
    def reject_included(items, &key_of) = pick(Native::CONTAINS, false, items, picked = [], &key_of) && picked

    # Returns an Array with true for each item that may be present, and false for each other.
    def include_each(items, &) = find_each(items, &)

    # Adds the keys of Enumerables, and returns self.
    def merge(*collections, &key_of)
      collections.each { |items| add_all(items, &key_of) }
      self
    end

    # Whether any key of an Enumerable may be present. It stops at the first that is found.
    def intersect?(items, &) = any_answer?(true, items, &)

    # Whether every key of an Enumerable is surely absent. It stops at the first that is found.
    def disjoint?(items, &) = !any_answer?(true, items, &)

    # Whether every key of an Enumerable may be present. It stops at the first that is absent.
    def superset?(items, &) = !any_answer?(false, items, &)

    # The same as +superset?+.
    def >=(other, &) = superset?(other, &)

    private

    # Returns how many items are picked, and appends them to +picked+ if that is given.
    def pick(op, wanted, items, picked, &key_of)
      count = 0
      each_slice_of_keys(items, key_of) { |keys, slice| count += pick_from_array(op, wanted, keys, slice, picked) }
      count
    end

    # If the Enumerable or the block raises or breaks, or a key is bad, the keys before that are still yielded.
    def each_slice_of_keys(items, key_of)
      keys = []
      slice = []
      flush = -> { yield keys.slice!(0..), slice.slice!(0..) }
      buffering(flush) do
        Arguments.enumerable(items).enum_for(:each).each_entry do |item|
          # An enumerator or a block may hand out one String again and again.
          keys << Native.frozen_key(key_of ? key_of.call(item) : item)
          slice << (items.is_a?(Array) || !item.is_a?(String) || item.frozen? ? item : item.dup)
          flush.call if keys.size >= buffer_size
        end
      end
    end

    def buffer_size = slice_size

    # Ctrl-C and +exit+ do not wait for another batch.
    def buffering(flush)
      yield
    rescue Exception => e # rubocop:disable Lint/RescueException
      is_exiting = !e.is_a?(StandardError)
      raise
    ensure
      flush.call unless is_exiting
    end
  end
end
