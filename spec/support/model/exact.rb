# frozen_string_literal: true

module Model
  # The exact model: which keys a filter must find, and which it may find. Between the two lie the keys that are
  # about to expire.
  class Exact
    STUCK = 15

    Entry = Struct.new(:count, :kept_until, :gone_by) # rubocop:disable Lint/StructNewOverride

    attr_reader :keywords

    def initialize(keywords, clock)
      @keywords = keywords
      @clock = clock
      clear
    end

    def initialize_copy(_other)
      @keywords = @keywords.dup
      @entries = @entries.transform_values(&:dup)
    end

    def clear
      @entries = {}
      @latest = @clock.call
      @overfilled = false
    end

    # Call this whenever the clock has moved. A key that may have expired does not have to come back.
    def tick
      @latest = [@latest, @clock.call].max
      @entries.each_value { _1.count = 0 if _1.kept_until < @clock.call }
    end

    def add(key)
      @overfilled ||= keywords[:on_full] == :continue && at_capacity?
      window = keywords.fetch(:window, Float::INFINITY)
      @entries[identity(key)] = Entry.new([count(key) + 1, STUCK].min, @clock.call + window, @latest + (1.5 * window))
    end

    # For a key that may or may not have been added.
    def allow(key)
      entry = @entries[identity(key)]
      add(key).tap { _1.count, _1.kept_until = entry ? [entry.count, entry.kept_until] : [0, 0] }
    end

    # Deleting a false positive can lose any key.
    def delete(key)
      return @entries.each_value { _1.count = 0 } if count(key).zero?
      return if count(key) == STUCK

      entry = @entries[identity(key)]
      entry.gone_by = 0 if (entry.count -= 1).zero?
    end

    def count(key) = @entries[identity(key)]&.count || 0

    def required?(key) = count(key).positive?

    def allowed?(key) = !exact? || alive?(@entries[identity(key)])

    def required = @entries.select { |_, entry| entry.count.positive? }.keys

    def size = required.size..@entries.each_value.count { alive?(_1) }

    def keeps_rate? = !@overfilled

    def exact? = keeps_rate? && keywords[:error_rate] < 1e-9

    # Keys that are deleted can leave stuck counters, and a clock that steps back can keep keys.
    def at_capacity? = (keywords.key?(:window) ? size.end : @entries.size) >= keywords[:capacity]

    private

    def identity(key) = Keys.identity(key, **keywords)

    def alive?(entry) = entry && @clock.call < entry.gone_by
  end
end
