# frozen_string_literal: true

require "json"
require_relative "generation"

class BloomFilter
  class Redis
    # What the root key says of a filter in one epoch. Times are milliseconds on the server's clock.
    #
    # +current+ answers, +replacement+ is being filled, and +retired+ was replaced last. A filter with
    # only a replacement is being populated, and one with neither is being deleted. Until the manifest
    # is +committed+, the shards may not agree with it, and the +dropped+ tables may still be there.
    # +abandoned+ is the last epoch in which a rebuild was given up, and +filled+ says that one has ended.
    Manifest = Struct.new(:id, :epoch, :nonce, :committed, :ttl, :expires_at, :current, :replacement, :retired,
                          :dropped, :abandoned, :filled, keyword_init: true) do
      # The members that have another name in the JSON.
      def self.stored_names = { committed: :settled, replacement: :successor }

      # A replaced generation stays this many milliseconds, for adds that are on their way to it.
      def self.retirement = 60_000

      def self.milliseconds(name, seconds)
        return (seconds * 1000).round if (0.001..1e12).cover?(Arguments.real(name, seconds))

        raise ArgumentError, "#{name} must be from 0.001 to 1e12 seconds, not #{seconds}"
      end

      def self.blank(ttl = nil) = new(id: Table.random_id, epoch: 0, committed: true, ttl:, dropped: [])

      def self.parse(text)
        fields = JSON.parse(text, symbolize_names: true).transform_keys(stored_names.invert)
        generations = fields.slice(:current, :replacement, :retired).transform_values { Generation.load(_1) }
        new(**fields, **generations, dropped: fields.fetch(:dropped).map { |table| Table.new(*table) })
      rescue JSON::ParserError, ArgumentError, KeyError, TypeError, NoMethodError
        raise FormatError, "the Redis filter's manifest is damaged"
      end

      # The header of format 1 describes one table. If that is not ready, its creator has died.
      def self.from_format1(header, expires_at)
        _, _, ready, id, _, ttl, records = header.unpack("#{Layout::STAMP_FIELDS} Q> a*")
        config = Native::Config.parse(records || "")
        only = Generation.new(id, config, [Table.new(0, id, Native::Remote.tables(config).dig(0, 0), 0)], 0)
        blank(ttl.nonzero?).with(id:, expires_at:, (ready == 1 ? :current : :replacement) => only)
      end

      def text
        fields = to_h.merge(generations.transform_values(&:dump), dropped: dropped.map(&:dump))
        JSON.generate(fields.compact.transform_keys(Manifest.stored_names))
      end

      def generations = to_h.slice(:current, :replacement, :retired).compact

      def tables = generations.values.flat_map(&:tables)

      def gone? = current.nil? && replacement.nil?

      # Those whose shards follow this epoch. A retired one stays in its last.
      def live_generations = generations.values.reject { |generation| generation.last_epoch&.<(epoch) }

      def new?(table) = table.epoch == epoch

      # The tables whose shards this change makes, each with the bytes of a segment, and its generation.
      def tables_to_make
        generations.values.flat_map do |generation|
          generation.layout.filter_map { |table, bytes, live| [table, bytes, generation] if live && new?(table) }
        end
      end

      # When a table's shards expire, or nil.
      def expiry_of(table, generation)
        [expires_at, generation.end_of(table), (generation.since + Manifest.retirement if generation.last_epoch)]
          .compact.min
      end

      def only_adds_tables? = dropped.empty? && tables.any? { |table| new?(table) }

      # Whether the root holds the first shard of a table of format 1 too.
      def shares_root? = (tables + dropped).any? { |table| table.ordinal.zero? }

      # The next epoch's manifest. An epoch is the time at which it began, so none is used twice, even
      # if the server loses its last writes.
      def changed(now, **changes)
        after = with(**changes, epoch: [epoch + 1, now].max, nonce: Table.random_id, committed: false).numbered
        after.retired&.last_epoch ||= after.epoch
        after.abandoned = after.epoch if abandoned_by?(after)
        after.with(dropped: (tables | dropped) - after.tables)
      end

      # Undoes a change that only adds tables: a new generation, or one more table of an old one.
      def withdrawn(now)
        grown = generations.select { |_, generation| new?(generation.tables.last) }
        before = grown.transform_values do |generation|
          generation.migrated(Native::Remote.shrunk(generation.config)) unless new?(generation.tables.first)
        end
        changed(now, **before)
      end

      def with(**changes) = Manifest.new(**to_h, **changes)

      protected

      # New tables get the first free ordinals.
      def numbered
        taken = tables.compact.map(&:ordinal)
        ordinal = 0
        next_ordinal = -> { ordinal = (ordinal + 1..).find { |free| !taken.include?(free) } }
        with(**generations.transform_values { |generation| generation.numbered(epoch, &next_ordinal) })
      end

      private

      def abandoned_by?(after) = current && replacement && after.generations.values.none? { _1.id == replacement.id }
    end
    private_constant :Manifest
  end
end
