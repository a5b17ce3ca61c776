# frozen_string_literal: true

require_relative "arguments"
require_relative "errors"
require_relative "mistakes"

class BloomFilter
  module Native
    # A filter's parameters and layout, without its cells. This half turns keywords into a config.
    #
    # A +type+ is the class of a kind. It names its +KIND+, and has its keywords in +DEFAULTS+,
    # where nil marks one that must be given.
    class Config
      def self.from_size(m = 100_000_000, k = 4, seed = 0, hash: :xxh3, **rules)
        raise TypeError, "m is a number of bits; for keys, use new(capacity:).merge(keys)" if m.is_a?(Enumerable)

        Mistakes.refuse_size(BloomFilter, [m, k]) if Mistakes.rate?(k)
        Mistakes.check_keywords(BloomFilter, rules)
        m = Arguments.whole(:m, m, 1)
        k = Arguments.whole(:k, k, 1)
        classic(m, k, Arguments.whole(:seed, seed, 0), hash_name(hash), key_rules(**rules))
      end

      # A program that makes many filters makes them alike, and this is most of what a small one costs.
      def self.from_keywords(type, options)
        last_type, last_options, config = Thread.current[:bloom_filter_config]
        return config if type.equal?(last_type) && options.size == last_options.size && options <= last_options

        from_new_keywords(type, options).tap { Thread.current[:bloom_filter_config] = [type, options.dup, _1] }
      end

      def self.from_new_keywords(type, options)
        check_keywords(type, options)
        missing = missing_keywords(type, options)
        raise ArgumentError, "missing keyword: #{missing.map(&:inspect).join(", ")}" if missing.any?

        all = type::DEFAULTS.merge(options)
        sized(type::KIND, target(all), Arguments.whole(:seed, all[:seed], 0), window(all),
              key_rules(ignore_case: all[:ignore_case], trim: all[:trim]))
      end

      def self.check_keywords(type, options)
        Mistakes.check_keywords(type, options)
        unknown = options.keys - type::DEFAULTS.keys
        raise ArgumentError, "unknown keyword: #{unknown.map(&:inspect).join(", ")}" if unknown.any?
      end

      def self.missing_keywords(type, options)
        type::DEFAULTS.filter_map { |name, default| name if default.nil? && !options.key?(name) }
      end

      def self.on_full(value) = Arguments.choice(:on_full, value, %i[raise continue grow])

      def self.target(all)
        [Arguments.rounded_up(:capacity, all[:capacity]), Arguments.real(:error_rate, all[:error_rate]),
         on_full(all[:on_full])]
      end

      def self.window(all)
        [Arguments.real(:window, all[:window]), Arguments.flag(:renew, all[:renew])] if all.key?(:window)
      end

      def self.key_rules(ignore_case: false, trim: false)
        [Arguments.flag(:ignore_case, ignore_case), Arguments.flag(:trim, trim)]
      end

      def self.hash_name(hash)
        return :custom if hash.respond_to?(:call)
        return hash if %i[xxh3 crc32].include?(hash)

        raise ArgumentError, "hash must be :xxh3, :crc32 or a callable, not #{hash.inspect}"
      end
      private_class_method :from_new_keywords, :target, :window, :key_rules, :hash_name

      def to_h
        kind, hash, seed, (capacity, error_rate, on_full), (window, renew), (ignore_case, trim) = params
        m, k, bytesize = size
        { kind:, hash:, m:, k:, seed:, capacity:, error_rate:, on_full:, window:, renew:, ignore_case:, trim:,
          bytesize: }
      end

      # The config of an empty filter with these keywords, and the present ones for the rest.
      def with(type, options)
        facts = to_h
        if options.empty? && !facts[:capacity]
          return Config.classic(*facts.values_at(:m, :k, :seed, :hash), facts.values_at(:ignore_case, :trim))
        end
        raise ArgumentError, "a filter with a custom hash can be rebuilt only as it is" if facts[:hash] == :custom
        raise ArgumentError, "a filter of m and k needs capacity: to change" unless facts.merge(options)[:capacity]

        Config.from_keywords(type, facts.slice(*type::DEFAULTS.keys).compact.merge(options))
      end
    end
  end
  private_constant :Native
end
