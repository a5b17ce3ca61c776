# frozen_string_literal: true

class BloomFilter
  # A filter that can delete keys. +add+, +insert+ and +add_all+ count every call, while +add?+,
  # +add_new+ and +add_lines+ add only what is new.
  #
  # Delete only keys that were added. Deleting a false positive can make other keys vanish.
  class Counting < BloomFilter
    # Takes +capacity:+, +error_rate:+, +seed:+ and +on_full:+, as BloomFilter.new does.
    def initialize(**options) # rubocop:disable Lint/MissingSuper
      Native.create(self, Native::Plan.from_capacity(:counting, **options))
    end

    # Undoes one add of the key, and returns self. A key that tests absent changes nothing.
    def delete(key)
      Native.delete(self, key)
      self
    end

    # Like +delete+, but returns nil if the key was absent.
    def delete?(key) = (self if Native.delete(self, key))

    # At least how many times the key was added and not deleted, up to 15, where counters stick.
    def count(key) = Native.count(self, key)
  end
end
