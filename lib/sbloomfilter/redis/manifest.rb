# frozen_string_literal: true

require "json"
require_relative "generation"

class BloomFilter
  class Redis
    # What the root key says of a filter in one epoch. Times are milliseconds on the server's clock.
    #
    # +current+ answers, +successor+ is being filled, and +retired+ was replaced last. A filter with
    # only a successor is being populated, and one with neither is being deleted. Until the manifest
    # is +settled+, the shards may not agree with it, and the +dropped+ tables may still be there.
    # +abandoned+ is the last epoch in which a rebuild was given up.
    Manifest = Struct.new(:id, :epoch, :nonce, :settled, :ttl, :expires_at, :current, :successor, :retired, :dropped,
                          :abandoned, keyword_init: true) do
      def self.blank(ttl = nil) = new(id: Table.random_id, epoch: 0, settled: true, ttl:, dropped: [])

      def self.parse(text)
        fields = JSON.parse(text, symbolize_names: true)
        sides = fields.slice(:current, :successor, :retired).transform_values { |side| Generation.load(side) }
        new(**fields, **sides, dropped: fields.fetch(:dropped).map { |table| Table.new(*table) })
      rescue JSON::ParserError, ArgumentError, KeyError, TypeError, NoMethodError
        raise FormatError, "the Redis filter's manifest is damaged"
      end

      # The header of format 1 describes one table. Until that is ready, its creator is at work.
      def self.from_format1(header, expires_at)
        _, _, ready, id, _, ttl, records = header.unpack("#{Layout::STAMP_FIELDS} Q> a*")
        plan = Native::Plan.parse(records || "")
        only = Generation.new(id, plan, [Table.new(0, id, Native::Remote.tables(plan).dig(0, 0), 0)], 0)
        blank(ttl.nonzero?).with(id:, expires_at:, (ready == 1 ? :current : :successor) => only)
      end

      def text = JSON.generate(to_h.merge(sides.transform_values(&:dump), dropped: dropped.map(&:to_a)).compact)

      def sides = to_h.slice(:current, :successor, :retired).compact

      def tables = sides.values.flat_map(&:tables)

      def gone? = current.nil? && successor.nil?

      # Those whose shards follow this epoch. A retired one stays in its last.
      def live_sides = sides.values.reject { |side| side.last_epoch&.<(epoch) }

      def new?(table) = table.epoch == epoch

      def only_adds_tables? = dropped.empty? && tables.any? { |table| new?(table) }

      # Whether the root holds the first shard of a table of format 1 too.
      def shares_root? = (tables + dropped).any? { |table| table.place.zero? }

      # The next epoch's manifest. An epoch is the time at which it began, so none is used twice, even
      # if the server loses its last writes.
      def changed(now, **changes)
        after = with(**changes, epoch: [epoch + 1, now].max, nonce: Table.random_id, settled: false).placed
        after.retired&.last_epoch ||= after.epoch
        after.abandoned = after.epoch if abandoned_by?(after)
        after.with(dropped: (tables | dropped) - after.tables)
      end

      # Undoes a change that only adds tables: a new generation, or one more table of an old one.
      def withdrawn(now)
        grown = sides.select { |_, side| new?(side.tables.last) }
        before = grown.transform_values do |side|
          side.reshaped(Native::Remote.shrunk(side.plan)) unless new?(side.tables.first)
        end
        changed(now, **before)
      end

      def with(**changes) = Manifest.new(**to_h, **changes)

      protected

      # New tables get the first free places.
      def placed
        taken = tables.compact.map(&:place)
        place = 0
        next_place = -> { place = (place + 1..).find { |free| !taken.include?(free) } }
        with(**sides.transform_values { |side| side.placed(epoch, &next_place) })
      end

      private

      def abandoned_by?(after) = current && successor && after.sides.values.none? { |side| side.id == successor.id }
    end
    private_constant :Manifest
  end
end
