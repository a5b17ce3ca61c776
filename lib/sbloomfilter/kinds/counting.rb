# frozen_string_literal: true

require_relative "../filter/bloom_filter"

class BloomFilter
  # A filter that can delete keys. +add+, +insert+, +add_all+ and +add_lines+ count every key,
  # while +add?+ and +add_new+ add only what they call new.
  #
  # Delete only keys that were added. Deleting a false positive can make other keys vanish.
  #
  # These methods are native:
  #
  # [delete(key)] Undoes one add of the key, and returns self. A key that tests absent changes nothing.
  # [delete?(key)] The same, but returns nil if the key was absent.
  # [count(key)] At least how many times the key was added and not deleted, up to 15, where counters stick.
  class Counting < BloomFilter
    KIND = :counting

    # Takes the keywords of BloomFilter.new, but cannot grow.
    def initialize(*size, populate: nil, **options, &block) # rubocop:disable Lint/MissingSuper
      Mistakes.refuse_size(Counting, size) unless size.empty?
      start(Native::Config.from_keywords(Counting, options), populate, &block)
    end
  end
end
