# frozen_string_literal: true

require_relative "../base/plan"

class BloomFilter
  # Combining and comparing filters. All but +==+ and +compatible?+ raise IncompatibleError
  # unless both are fixed filters with the same size, k, layout, hash and seed.
  module SetOperations
    # A new filter with the keys of both. Raises FullError if that would break the error rate.
    def |(other, &)
      check_compatible(other, &)
      dup.merge(other)
    end
    alias union |

    # A new filter with the keys that both have. It finds more false positives than a filter
    # built from those keys would, and no more than either operand.
    def &(other, &)
      check_compatible(other, &)
      dup.tap { |result| Native.intersect(result, other) }
    end
    alias intersection &

    # Adds the keys of another filter, and returns self. Raises FullError, and changes nothing,
    # if that would break the error rate.
    def merge(other, &)
      check_compatible(other, &)
      Native.unite(self, other)
      self
    end

    # Whether +other+ finds every key that this filter finds.
    def subset?(other, &)
      check_compatible(other, &)
      Native.subset?(self, other)
    end

    # Whether this filter finds every key that +other+ finds.
    def superset?(other, &)
      check_compatible(other, &)
      Native.subset?(other, self)
    end

    # Whether the two filters can be combined and compared as sets.
    def compatible?(other)
      return false unless other.is_a?(BloomFilter)

      check_compatible(other)
      true
    rescue IncompatibleError
      false
    end

    # Whether +other+ is a filter of the same kind and layout, with the same bits.
    def ==(other)
      return true if equal?(other)

      other.is_a?(BloomFilter) && custom_hash == other.custom_hash && Native.equal_cells?(self, other)
    end

    protected

    def custom_hash = @bloom_hash

    private

    def check_compatible(other, &)
      Arguments.no_block(&)
      raise TypeError, "expected a BloomFilter, not #{other.class}" unless other.is_a?(BloomFilter)

      Native.check_compatible(self, other)
      raise IncompatibleError, "the filters have different hashes" unless custom_hash == other.custom_hash
    end
  end
end
