# frozen_string_literal: true

module Model
  # What the docs say that batches and line calls mean, in terms of add, add? and include?.
  # The source of a line call is an Array of records, from which it takes those that it has used.
  module OneAtATime
    def insert(key) = add(key).then { nil }

    def delete(key) = tap { delete?(key) }

    def new_entry?(key) = !include?(key)

    def add_all(items, &block) = each_key(items, block).count { |_, key| count_in(key) }

    def add_new(items, into: [], &block)
      each_key(items, block) { |item, key| into << item if add?(key) }
      into
    rescue StandardError => e
      e.define_singleton_method(:new_keys) { into }
      raise
    end

    def select_included(items, &block) = each_key(items, block).select { |_, key| include?(key) }.map(&:first)

    def reject_included(items, &block) = each_key(items, block).reject { |_, key| include?(key) }.map(&:first)

    def include_each(items, &block) = each_key(items, block).map { |_, key| include?(key) }

    def superset?(items) = include_each(items).all?

    def add_lines(records, repeated: false, **keywords, &block)
      keyless = 0
      picked = pick_lines(records, block, **keywords) do |key|
        next count_in(key) != repeated if key

        keyless += 1 unless repeated
        !repeated
      end
      picked - keyless
    end

    def select_lines(records, **keywords, &block) = pick_lines(records, block, **keywords) { _1 && include?(_1) }

    def reject_lines(records, **keywords, &block) = pick_lines(records, block, **keywords) { !(_1 && include?(_1)) }

    private

    # Adds a key as add does, and tells whether it was new.
    def count_in(key) = new_entry?(key).tap { add(key) }

    def each_key(items, block)
      return to_enum(:each_key, items, block) unless block_given?

      items.each_entry { |item| yield item, block ? block.call(item) : item }
    end

    def pick_lines(records, block, into: nil, terminator: "\n", **)
      (1..records.size).count do
        raise BloomFilter::FormatError, records.first.line if records.first.key == :broken

        picked = yield records.first.key
        record = records.shift
        into&.append(record.written(terminator)) if picked
        block&.call(record.line) if picked
        picked
      end
    end
  end
end
