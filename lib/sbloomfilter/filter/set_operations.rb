# frozen_string_literal: true

require_relative "../base/config"

class BloomFilter
  # Combining and comparing filters. Two filters must be of one kind, with the same first size, k,
  # layout, hash, seed and key rules, or else all but +==+ and +compatible?+ raise IncompatibleError.
  module SetOperations
    # A new filter with these keys and those of +other+, as for +merge+.
    def |(other, &)
      check_compatible(other, &) if other.is_a?(BloomFilter)
      dup.merge(other, &)
    end
    alias union |
    alias + |

    # A new filter with the keys that both have. It finds more false positives than a filter
    # built from those keys would, and no more than either operand.
    def &(other, &)
      check_compatible(other, &)
      dup.tap { |result| Native.intersect(result, other) }
    end
    alias intersection &

    # Adds the keys of other filters or Enumerables, and returns self. For a filter that would break
    # the error rate, it raises FullError and changes nothing.
    def merge(*others, &key_of)
      others.each do |other|
        next super(other, &key_of) unless other.is_a?(BloomFilter)

        check_compatible(other, &key_of)
        Native.unite(self, other)
      end
      self
    end

    # Whether +other+ finds every key that this filter finds.
    def subset?(other, &)
      check_compatible(other, &)
      Native.subset?(self, other)
    end
    alias <= subset?

    # Whether this filter finds every key that another filter finds, or that an Enumerable has.
    def superset?(other, &)
      return super unless other.is_a?(BloomFilter)

      check_compatible(other, &)
      Native.subset?(other, self)
    end

    # Whether the two filters can be merged.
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

    # Whether storing this filter in the other's place would change nothing.
    def interchangeable?(other) = self == other && filter_config.params == Native.config(other).params

    def check_compatible(other, &)
      Arguments.no_block(&)
      raise TypeError, "expected a BloomFilter, not #{other.class}" unless other.is_a?(BloomFilter)

      Native.check_compatible(self, other)
      return if custom_hash == other.custom_hash

      raise IncompatibleError,
            "the filters have different hashes; make both with the same"
    end
  end
end
