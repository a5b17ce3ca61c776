# frozen_string_literal: true

# Our methods would take over another library's class, and its objects have no filter of ours inside.
if Object.const_defined?(:BloomFilter) && !Object.autoload?(:BloomFilter) && !BloomFilter.const_defined?(:Native, false)
  foreign = !BloomFilter.is_a?(Class) || BloomFilter.superclass != Object ||
            BloomFilter.private_method_defined?(:initialize,
                                                false) || BloomFilter.singleton_methods(false).include?(:new)
  if foreign
    place = Object.const_source_location(:BloomFilter).first || "another library"
    raise LoadError,
          "the name BloomFilter is already defined by #{place}, which cannot share a process with sbloomfilter"
  end
end
