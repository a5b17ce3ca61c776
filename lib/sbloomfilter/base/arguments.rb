# frozen_string_literal: true

require "etc"

class BloomFilter
  # Checks the types of users' arguments. The core checks what their values allow.
  module Arguments
    # The Integers that are no objects.
    SMALL = (-(2**62)...(2**62))
    # One thread reads and one filters, so more than this gain little.
    USUAL_THREADS = 8
    MOST_THREADS = 256

    module_function

    # Takes whole Floats too, as 1e6 is how people write a million.
    def whole(name, value, least)
      real(name, value)
      raise ArgumentError, "#{name} must be a whole number, not #{value}" unless value.finite? && value == value.to_i
      raise ArgumentError, "#{name} must be at least #{least}, not #{value}" if value < least
      raise ArgumentError, "#{name} is too large: it must be less than 2**64" if value >= 2**64

      value.to_i
    end

    # A capacity is often worked out, as in <tt>count * 1.5</tt>.
    def rounded_up(name, value) = whole(name, real(name, value).finite? ? value.ceil : value, 1)

    def flag(name, value) = choice(name, value || false, [true, false])

    def real(name, value)
      return value.to_f if value.is_a?(Numeric) && value.real?

      raise TypeError, "#{name} must be a number, not #{value.class}"
    end

    def choice(name, value, choices)
      return value if choices.include?(value)

      raise ArgumentError, "#{name} must be #{choices.map(&:inspect).join(" or ")}, not #{value.inspect}"
    end

    def callable(name, value)
      return value if value.respond_to?(:call)

      raise TypeError, "#{name} must respond to call, which #{value.class} does not"
    end

    # A block that nothing would call is a mistake, such as <tt>merge(other) { ... }</tt>.
    def no_block
      raise ArgumentError, "this method takes no block" if block_given?
    end

    # The first Integer of a Range and the one after its last, if all of them are small. Otherwise nil.
    def small_bounds(range)
      return unless range.instance_of?(Range) && [range.begin, range.end].all? { _1.is_a?(Integer) && SMALL.cover?(_1) }

      [range.begin, range.exclude_end? ? range.end : range.end + 1]
    end

    def threads(count)
      threads = count ? whole(:threads, count, 1) : [Etc.nprocessors, USUAL_THREADS].min
      threads <= MOST_THREADS ? threads : raise(ArgumentError, "threads must be at most #{MOST_THREADS}")
    end

    def enumerable(keys)
      return keys if keys.respond_to?(:each)

      raise TypeError, "keys must be an Enumerable, not #{keys.class}"
    end
  end
  private_constant :Arguments
end
