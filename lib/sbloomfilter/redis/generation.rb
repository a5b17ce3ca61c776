# frozen_string_literal: true

require_relative "layout"

class BloomFilter
  class Redis # :nodoc:
    # Where a table's shards are. +epoch+ is the one in which it was made.
    Table = Struct.new(:ordinal, :id, :segments, :epoch) do
      def self.random_id = Random.urandom(8).unpack1("H*")

      def raw_id = [id].pack("H*")

      # Epoch 0 is that of a filter of format 1, and of an uncommitted shard.
      def stamp(epoch, ready: true)
        version = epoch.zero? && ready ? 1 : Layout::VERSION
        [Layout::MAGIC, version, ready ? 1 : 0, id, epoch].pack(Layout::STAMP_FIELDS)
      end
    end

    # A config and its tables. A rebuild puts one generation in another's place.
    #
    # +since+ is when it was begun, or when it was replaced, which was in +last_epoch+.
    Generation = Struct.new(:id, :config, :tables, :since, :last_epoch) do
      def self.load((id, config, tables, *rest))
        new(id, Native::Config.parse(config.unpack1("m0")), tables.map { |fields| Table.new(*fields) }, *rest)
      end

      # Its tables are nil until a manifest gives them ordinals.
      def self.fresh(config, now)
        new(Table.random_id, config, [nil] * Native::Remote.tables(config).size, now).at(now)
      end

      def dump = [id, [Native::Remote.header(config)].pack("m0"), tables.map(&:to_a), since, last_epoch]

      # Takes a change from the core.
      def migrated((config, kept)) = Generation.new(id, config, kept.map { |index| index && tables[index] }, since)

      # With a table for the period of +now+.
      def at(now) = Native::Remote.advanced(config, now / 1e3)&.then { |change| migrated(change) } || self

      # The block gives the ordinal of each table that has none.
      def numbered(epoch)
        all = tables.zip(Native::Remote.tables(config)).map do |table, (segments)|
          table || Table.new(yield, Table.random_id, segments, epoch)
        end
        Generation.new(id, config, all, since, last_epoch)
      end

      def retired(now) = Generation.new(id, config, tables, now)

      # With nil for each table that the block picks.
      def without = Generation.new(id, config, tables.map { |table| table unless table.nil? || yield(table) }, since)

      # Each table, with the bytes in one segment and whether its keys still count.
      def layout
        tables.zip(Native::Remote.tables(config)).map do |table, (segments, bytes, live)|
          table ? [table, bytes, live] : [Table.new(nil, nil, segments), bytes, false]
        end
      end
    end
    private_constant :Table, :Generation
  end
end
