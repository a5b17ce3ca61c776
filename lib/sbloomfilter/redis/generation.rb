# frozen_string_literal: true

require_relative "layout"

class BloomFilter
  class Redis # :nodoc:
    # Where a table's shards are. +epoch+ is the one in which it was made.
    Table = Struct.new(:place, :id, :segments, :epoch) do
      def self.random_id = Random.urandom(8).unpack1("H*")

      def raw_id = [id].pack("H*")

      # Epoch 0 is that of a filter of format 1, and of a draft.
      def stamp(epoch, ready: true)
        version = epoch.zero? && ready ? 1 : Layout::VERSION
        [Layout::MAGIC, version, ready ? 1 : 0, id, epoch].pack(Layout::STAMP_FIELDS)
      end
    end

    # A plan and its tables. A rebuild puts one generation in another's place.
    #
    # +since+ is when it was begun, or when it was replaced, which was in +last_epoch+.
    Generation = Struct.new(:id, :plan, :tables, :since, :last_epoch) do
      def self.load((id, plan, tables, *rest))
        new(id, Native::Plan.parse(plan.unpack1("m0")), tables.map { |fields| Table.new(*fields) }, *rest)
      end

      # Its tables are nil until a manifest gives them places.
      def self.fresh(plan, now) = new(Table.random_id, plan, [nil] * Native::Remote.tables(plan).size, now).at(now)

      def dump = [id, [Native::Remote.header(plan)].pack("m0"), tables.map(&:to_a), since, last_epoch]

      # Takes a change from the core.
      def reshaped((plan, kept)) = Generation.new(id, plan, kept.map { |index| index && tables[index] }, since)

      # With a table for the period of +now+.
      def at(now) = Native::Remote.advanced(plan, now / 1e3)&.then { |change| reshaped(change) } || self

      # The block gives the place of each table that has none.
      def placed(epoch)
        all = tables.zip(Native::Remote.tables(plan)).map do |table, (segments)|
          table || Table.new(yield, Table.random_id, segments, epoch)
        end
        Generation.new(id, plan, all, since, last_epoch)
      end

      def retired(now) = Generation.new(id, plan, tables, now)

      # With nil for each table that the block picks.
      def without = Generation.new(id, plan, tables.map { |table| table unless table.nil? || yield(table) }, since)

      # Each table, with the bytes in one segment and whether its keys still count.
      def layout
        tables.zip(Native::Remote.tables(plan)).map do |table, (segments, bytes, live)|
          table ? [table, bytes, live] : [Table.new(nil, nil, segments), bytes, false]
        end
      end
    end
    private_constant :Table, :Generation
  end
end
