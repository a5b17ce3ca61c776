# frozen_string_literal: true

module Model
  # An answer that the docs do not allow.
  class Violation < StandardError; end

  # A filter in memory that takes one key at a time, and has each answer checked by the exact model. As it also has
  # the false positives and the room of a real filter, it tells what any other place or way of calling must answer.
  class Reference
    include OneAtATime

    PROBES = (-2000...0)

    attr_reader :filter, :exact

    def initialize(filter, exact)
      @filter = filter
      @exact = exact
    end

    def initialize_copy(_other)
      @filter = filter.dup
      @exact = exact.dup
      @fresh = nil
    end

    def include?(key)
      found = filter.include?(key)
      check(found ? exact.allowed?(key) : !exact.required?(key), "include?(#{key.inspect}) is #{found}")
      found
    end

    def add(key) = tap { put(:add, key) }

    def add?(key) = (self if put(:add?, key))

    def delete?(key)
      found = include?(key)
      check(found == !filter.delete?(key).nil?, "delete? disagrees with include?")
      tap { exact.delete(key) } if found
    end

    def count(key)
      count = filter.count(key)
      check(exact.exact? ? count == exact.count(key) : count >= exact.count(key), "count(#{key.inspect}) is #{count}")
      count
    end

    def clear = tap { [filter, exact].each(&:clear) }

    def on_full=(choice)
      filter.on_full = choice
      exact.keywords[:on_full] = choice
    end

    def merge(other)
      return tap { add_all(other) } unless other.is_a?(Reference)

      filter.merge(other.filter)
      @merged = true
      other.exact.required.each { |key| other.exact.count(key).times { exact.add(key) } }
      self
    end

    def rebuild(**changes)
      replacement = exact.dup.tap(&:clear).tap { _1.keywords.update(changes) }
      filter.rebuild(**changes) do |fresh|
        yield Reference.new(fresh, @fresh = replacement)
      ensure
        @fresh = nil
      end
      tap { @exact = replacement }
    end

    def tick = [exact, @fresh].compact.each(&:tick)

    def stats
      stats = filter.stats
      check(exact.keywords <= stats, "#{stats} does not have #{exact.keywords}")
      exact.required.each { counting? ? count(_1) : include?(_1) }
      check_size if exact.exact?
      check_rate if exact.keeps_rate?
      stats
    end

    def empty? = filter.empty?

    def false_positive_rate = filter.false_positive_rate

    private

    def check(condition, message) = condition || raise(Violation, message)

    def counting? = filter.is_a?(BloomFilter::Counting)

    # Returns whether the key was new.
    def put(method, key)
      new = !include?(key)
      answer = with_room(key, new) { filter.public_send(method, key) }
      check(answer.nil? == (method == :add? && !new), "#{method}(#{key.inspect}) disagrees with include?")
      exact.add(key) if new || takes_again?(exact, method)
      put_in_fresh(key, (new && counting?) || takes_again?(@fresh, method)) if @fresh
      new
    end

    # Whether an add changes a key that is already there.
    def takes_again?(model, method) = counting? ? method == :add : model.keywords[:renew] != false

    # The new filter of a rebuild cannot be asked whether it had the key.
    def put_in_fresh(key, always) = always || !@fresh.allowed?(key) ? @fresh.add(key) : @fresh.allow(key)

    def with_room(key, new)
      full = exact.keywords[:on_full] == :raise && filter.full?
      yield.tap { check(!(full && new), "a full filter took #{key.inspect}") }
    rescue BloomFilter::FullError
      check(full && exact.at_capacity?, "FullError for #{key.inspect}, with #{exact.size} keys and full? #{full}")
      @fresh&.allow(key)
      raise
    end

    # A union can hold one key in several layers, and then counts it several times.
    def check_size
      fewest, most = exact.size.minmax
      estimates = ((0.7 * fewest) - 2)..((1.3 * most) + 2 unless @merged)
      check(estimates.cover?(filter.size), "size is #{filter.size} for #{exact.size} keys")
      check(filter.empty? ? fewest.zero? : most.positive? || counting?, "empty? is wrong for #{exact.size} keys")
    end

    def check_rate
      rate = 2 * exact.keywords[:error_rate]
      check(filter.false_positive_rate <= rate, "the rate is #{filter.false_positive_rate}")
      most = rate * PROBES.size
      found = filter.select_included(PROBES).size
      check(found <= most + (6 * Math.sqrt(most)), "#{found} false positives in #{PROBES.size}")
    end
  end
end
