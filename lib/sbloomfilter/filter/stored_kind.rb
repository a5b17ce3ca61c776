# frozen_string_literal: true

require_relative "../base/config"

class BloomFilter
  # Finds the class for a stored filter. Each kind's class has that kind's name as its +KIND+.
  module StoredKind
    module_function

    # An object with no filter in it yet, for a +kind+ that was asked of +receiver+.
    def blank(receiver, kind, clock = nil)
      type = receiver.equal?(BloomFilter) ? class_of(kind) : check(receiver, kind)
      type.allocate.tap do |filter|
        filter.__send__(:use_clock, clock) if clock && type.private_method_defined?(:use_clock)
      end
    end

    def check(type, kind)
      return type if type::KIND == kind

      raise IncompatibleError, "the stored filter is a #{class_of(kind)}, not a #{type}"
    end

    def class_of(kind) = kind == BloomFilter::KIND ? BloomFilter : BloomFilter.const_get(kind.capitalize)
  end
  private_constant :StoredKind
end
