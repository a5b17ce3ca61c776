# frozen_string_literal: true

module Model
  # What the test's own blocks and enumerators raise.
  class Stop < StandardError; end

  # A call's error, as a value that can be compared and sent between processes.
  Failure = Struct.new(:type, :new_keys, :message) do
    def self.of
      yield
    rescue StandardError => e
      new(e.class, (e.new_keys if e.respond_to?(:new_keys)), e.message)
    end

    def ==(other) = other.is_a?(Failure) && type == other.type && new_keys == other.new_keys
  end

  # Makes a script's calls on one filter object, real or the reference, and turns the results into plain values.
  class Handle
    WRITES = {
      add: ->(filter) { filter << "refused" },
      add?: ->(filter) { filter.add?("refused") },
      add_all: ->(filter) { filter.add_all(%w[refused]) },
      add_new: ->(filter) { filter.add_new(1..3) },
      add_lines: ->(filter) { filter.add_lines(StringIO.new("refused\n")) },
      merge: ->(filter) { filter.merge(%w[refused]) },
      clear: :clear.to_proc,
      on_full: ->(filter) { filter.on_full = filter.is_a?(BloomFilter::Scalable) ? :grow : :continue },
      rebuild: ->(filter) { filter.rebuild { nil } }
    }.freeze

    def initialize(place, filter)
      @place = place
      @filter = filter
      @line_call = nil
    end

    # The block makes the calls that happen in the middle of this one.
    def perform(call, &meanwhile)
      Failure.of { plain(send(call.name, **call.arguments, &meanwhile)) }
    end

    def close = @place.close(filter)

    private

    def filter = @filter.respond_to?(:call) ? @filter.call : @filter

    def plain(result) = result.respond_to?(:add_all) ? :filter : result

    def single(method:, key:) = filter.public_send(method, key)

    def counts(keys:) = keys.map { filter.count(_1) }

    def batch(method:, items:, form: :itself, stop: nil, into: false)
      list = into ? { into: [] } : {}
      result = Failure.of { plain(batch_call(method, items, form, stop, **list)) }
      [result, *list.values]
    end

    def batch_call(method, items, form, stop, **list)
      return filter.public_send(method, enumerable(items, form, stop), **list) unless form == :block

      filter.public_send(method, items.each_with_index.to_a, **list) do |key, index|
        break if stop == [:break, index]

        stop == [:raise, index] ? raise(Stop) : key
      end
    end

    def enumerable(items, form, stop)
      return items.public_send(form) unless form == :enumerator

      Enumerator.new do |yielder|
        items.each_with_index { |key, index| stop&.last == index ? raise(Stop) : yielder.yield(*key_values(key)) }
      end
    end

    def key_values(key) = key.is_a?(Array) && key.size > 1 ? key : [key]

    def lines(stop: nil, **arguments, &meanwhile)
      line_call = LineCall.new(@place, **arguments)
      line_call.make(filter, stop, &meanwhile).tap { @line_call = line_call }
    end

    def resume = @line_call&.resume(filter)

    def stats = figures(filter)

    # The docs leave open when an expiring filter gives memory back.
    def figures(filter)
      stats = filter.stats.merge(empty: filter.empty?)
      stats[:kind] == :expiring ? stats.except(:m, :k, :bytesize, :fill_ratio) : stats
    end

    def clear = filter.clear

    def on_full(choice:) = filter.on_full = choice

    def merge(copy:, history:)
      other = copy ? filter.dup : @place.sibling(filter)
      history.each do |choice, keys|
        other.on_full = choice
        Failure.of { other.add_all(keys) }
      end
      filter.merge(other)
    end

    def rebuild(changes:, before:, after:, stop:)
      filter.rebuild(**changes) do |fresh|
        fresh.add_all(before)
        yield if block_given?
        fresh.add_all(after)
        break if stop == :break
        raise Stop if stop == :raise
      end
    end

    def misuse = @place.refuse(ArgumentError) { filter.rebuild { %w[returned but not added] } }

    # A copy has the same keys and the same room, and a life of its own.
    def copy(way:, keys:)
      copy = @place.copy(filter, way)
      [figures(copy), copy.include_each(keys), Failure.of { copy.add_new(keys) }, figures(copy)]
    end

    def sync(method:) = @place.sync(filter, method).then { nil }

    def refuse(write:) = @place.refuse(filter.frozen? ? FrozenError : IOError) { WRITES.fetch(write).call(filter) }
  end
end
