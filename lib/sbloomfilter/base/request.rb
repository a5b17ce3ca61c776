# frozen_string_literal: true

require_relative "config"

class BloomFilter
  # What the keywords of +open+ ask of a filter that may be stored already, or may have to be made.
  class Request
    # The stored filter may differ in these.
    LOOSE = %i[capacity error_rate on_full].freeze

    # +config+ is that of a new filter, or nil if the keywords can only attach to one.
    attr_reader :config, :on_full, :populate

    # With +any_kind+, keywords that describe no whole filter suit a stored one of any kind.
    def initialize(type, options, any_kind: false)
      @populate = options[:populate]&.then { Arguments.callable(:populate, _1) }
      options = options.except(:populate)
      Native::Config.check_keywords(type, options)
      @on_full = Native::Config.on_full(options[:on_full]) if options.key?(:on_full)
      @config = Native::Config.from_keywords(type, options) if Native::Config.missing_keywords(type, options).empty?
      @wanted = wanted(type, options, any_kind)
    end

    # Raises unless a stored config is the filter that was asked for, or can be rebuilt into it.
    def check(stored)
      facts = stored.to_h
      name, value = @wanted.except(*LOOSE).find { |keyword, wanted| facts[keyword] != wanted }
      raise IncompatibleError, "the stored filter has #{name} #{facts[name].inspect}, not #{value.inspect}" if name

      name, value = shortfall(stored).first
      return if name.nil? || populate

      raise IncompatibleError, "the stored filter has #{name} #{facts[name].inspect}, not #{value.inspect}; pass " \
                               "populate: to rebuild it, or attach with no #{name}: and call rebuild"
    end

    # The keywords in which a stored config offers less than was asked for.
    def shortfall(stored)
      stored.to_h => { capacity:, error_rate:, on_full: stored_on_full }
      # The capacity of a filter that grows is only its first size.
      grows = (on_full || stored_on_full) == :grow
      @wanted.slice(:capacity, :error_rate).select do |name, wanted|
        next true unless capacity

        name == :capacity ? capacity < wanted && !grows : error_rate > wanted
      end
    end

    private

    # Keywords that describe a whole filter mean the same whether or not it exists, so defaults count.
    def wanted(type, options, any_kind)
      return config.to_h.slice(:kind, *type::DEFAULTS.keys) if config && options.any?

      any_kind ? given(options) : { kind: type::KIND, **given(options) }
    end

    def given(options)
      options.to_h do |name, value|
        next [name, Arguments.real(name, value)] if %i[capacity error_rate window].include?(name)

        [name, value || false]
      end
    end
  end
  private_constant :Request
end
