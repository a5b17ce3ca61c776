# frozen_string_literal: true

require_relative "arguments"
require_relative "errors"

class BloomFilter
  module Native
    # A filter's parameters and layout, without its cells. This half turns keywords into a plan.
    class Plan
      DEFAULTS = { error_rate: 0.01, seed: 0, on_full: :raise }.freeze
      PROMISE_KEYWORDS = [:capacity, *DEFAULTS.keys].freeze

      def self.from_size(m = 100_000_000, k = 4, seed = 0, hash: :xxh3)
        m = Arguments.whole(:m, m, 1)
        k = Arguments.whole(:k, k, 1)
        classic(m, k, Arguments.whole(:seed, seed, 0), hash_name(hash))
      end

      def self.from_capacity(kind, window = nil, **options)
        check_keywords(options)
        raise ArgumentError, "missing keyword: :capacity" unless options.key?(:capacity)

        DEFAULTS.merge(options) => { capacity:, error_rate:, seed:, on_full: }
        refuses = Arguments.choice(:on_full, on_full, %i[raise continue]) == :raise
        promise = [Arguments.whole(:capacity, capacity, 1), Arguments.real(:error_rate, error_rate), refuses]
        sized(kind, promise, Arguments.whole(:seed, seed, 0), window)
      end

      # The plan for a stored filter that may be missing, or nil if the keywords only attach to one.
      def self.to_create(options)
        check_keywords(options)
        from_capacity(:fixed, **options) if options.key?(:capacity)
      end

      # With +capacity:+ the keywords describe a whole filter, so the defaults count as well.
      def self.described_by(options) = options.key?(:capacity) ? DEFAULTS.merge(options) : options

      def self.check_keywords(options)
        unknown = options.keys - PROMISE_KEYWORDS
        raise ArgumentError, "unknown keyword: #{unknown.map(&:inspect).join(", ")}" if unknown.any?
      end

      def self.hash_name(hash)
        return :custom if hash.respond_to?(:call)
        return hash if %i[xxh3 crc32].include?(hash)

        raise ArgumentError, "hash must be :xxh3, :crc32 or a callable, not #{hash.inspect}"
      end
      private_class_method :check_keywords, :hash_name

      def to_h
        kind, hash, seed, (capacity, error_rate, refuses), window = params
        m, k, bytesize = size
        on_full = refuses ? :raise : :continue
        { kind:, hash:, m:, k:, seed:, capacity:, error_rate:, on_full:, window:, bytesize: }
      end

      # Raises unless this stored plan agrees with the keywords that a user gave to reach it.
      def check_agrees(wanted)
        stored = to_h
        wanted.each do |name, value|
          value = Arguments.real(name, value) if name == :error_rate
          next if stored[name] == value

          raise IncompatibleError, "the stored filter has #{name} #{stored[name].inspect}, not #{value.inspect}"
        end
      end
    end
  end
  private_constant :Native
end
