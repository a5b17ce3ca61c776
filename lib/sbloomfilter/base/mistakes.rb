# frozen_string_literal: true

class BloomFilter
  # Errors that show the right call to someone who has guessed it from another library.
  module Mistakes
    module_function

    def rate?(value) = value.is_a?(Numeric) && value.real? && value.positive? && value < 1

    # For positional arguments that were meant as a capacity and an error rate.
    def refuse_size(type, size)
      capacity = size.first.is_a?(Numeric) && !rate?(size.first) ? size.first : "keys"
      keywords = ["capacity: #{capacity}", *size.find { rate?(_1) }&.then { "error_rate: #{_1.to_f}" }]
      keywords << "window: seconds" if type::DEFAULTS.key?(:window)
      raise ArgumentError, "a capacity and an error rate are keywords; write #{type}.new(#{keywords.join(", ")})"
    end

    def check_keywords(type, options)
      if options.key?(:false_positive_rate)
        raise ArgumentError,
              "unknown keyword: :false_positive_rate; write error_rate: #{options[:false_positive_rate].inspect}"
      end
      return unless options.key?(:expires_in)

      window = "window: #{options[:expires_in].inspect}"
      call = type::DEFAULTS.key?(:window) ? window : "Expiring.new(capacity:, #{window})"
      raise ArgumentError, "unknown keyword: :expires_in; to expire each key, write #{call}. " \
                           "In Redis, ttl: expires the whole filter"
    end
  end
  private_constant :Mistakes
end
