# frozen_string_literal: true

require_relative "layout"

class BloomFilter
  class Redis # :nodoc:
    # Where a table's shards are. +epoch+ is the one in which it was made. Only a compact one has a +version+.
    Table = Struct.new(:ordinal, :id, :segments, :epoch, :version) do
      def self.random_id = Random.urandom(8).unpack1("H*")

      def raw_id = [id].pack("H*")

      def cells_at = Native::Remote.cells_at(version || Layout::ROOMY_VERSION)

      # Of a new shard with this many +bytes+ of cells.
      def shard_size(bytes) = cells_at + bytes + (version ? 0 : Layout::FIRST_LEVEL_SIZE)

      # Epoch 0 is that of a filter of format 1, and of an uncommitted shard.
      def stamp(epoch, ready: true)
        stamped = epoch.zero? && ready ? 1 : version || Layout::ROOMY_VERSION
        [Layout::MAGIC, stamped, ready ? 1 : 0, id, epoch].pack(Layout::STAMP_FIELDS)
      end

      def dump = to_a.compact

      # Milliseconds for which it lasts however short its window is, so that the call that made it gets through.
      def least_life = 1000 + (100 * segments)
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

      def dump = [id, [Native::Remote.header(config)].pack("m0"), tables.map(&:dump), since, last_epoch]

      # Takes a change from the core.
      def migrated((config, kept)) = Generation.new(id, config, kept.map { |index| index && tables[index] }, since)

      # With a table for the period of +now+.
      def at(now) = Native::Remote.advanced(config, now / 1e3)&.then { |change| migrated(change) } || self

      # The block gives the ordinal of each table that has none.
      def numbered(epoch)
        all = tables.zip(Native::Remote.tables(config)).map do |table, (segments, bytes)|
          version = Layout::COMPACT_VERSION if bytes <= Layout::COMPACT_SHARD
          table || Table.new(yield, Table.random_id, segments, epoch, version)
        end
        Generation.new(id, config, all, since, last_epoch)
      end

      def retired(now) = Generation.new(id, config, tables, now)

      # With nil for each table that the block picks.
      def without = Generation.new(id, config, tables.map { |table| table unless table.nil? || yield(table) }, since)

      # Only these need shards.
      def live_tables = layout.select(&:last).map(&:first)

      # When a table's keys have all expired, and it can go. Nil if they never do.
      def end_of(table)
        seconds = Native::Remote.table_ends(config)[tables.index(table)]
        [(seconds * 1e3).floor, table.epoch + table.least_life].max if seconds.finite?
      end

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
