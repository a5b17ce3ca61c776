# frozen_string_literal: true

require_relative "shards"

class BloomFilter
  class Redis
    # Brings the shards into line with an uncommitted manifest. Any number of clients may run one at
    # once: each step is safe to repeat, and does nothing if it comes late.
    #
    # Memory is never taken with no way back. Dropped tables go before new ones are made, so a change
    # that replaces tables needs none. A change that only adds tables is withdrawn if they do not fit.
    class Migration
      def initialize(shards, snapshot)
        @shards = shards
        @snapshot = snapshot
        @manifest = snapshot.manifest
      end

      def run
        drop
        return @shards.swap(@snapshot.text, @manifest.with(committed: true, dropped: [])) if create && advance_epoch
        raise evicted if present?

        drop_late_shards
      rescue StandardError => e
        withdraw if e.is_a?(FormatError) || Clients.out_of_memory?(e)
        raise
      end

      # Returns whether the new tables are whole. An older one that is not raises when it is needed.
      def advance_epoch = @manifest.live_generations.all? { |generation| advance_generation(generation) }

      # Gives up the new tables, unless they replace others.
      def withdraw
        return unless @manifest.only_adds_tables?

        back = @manifest.withdrawn(@snapshot.now)
        @shards.swap(@snapshot.text, back) ? Migration.new(@shards, @snapshot.of(back)).run : drop_late_shards
      end

      private

      def drop
        @manifest.dropped.each { |table| @shards.drop(table, @manifest.expires_at, with_claims: @manifest.gone?) }
      end

      def root = @shards.look([@shards.root]).first

      def present? = root.text == @snapshot.text

      # Returns whether the change is still the present one. Only that shows that a shard in the way
      # is stale, and that a missing one was never made.
      def create
        wanted = @manifest.tables_to_make
        replaces = @manifest.dropped.any?
        stale_shards = {}
        until wanted.empty?
          in_the_way = wanted.map { |table, bytes| @shards.create(table, bytes, replaces, stale_shards) }
          stale_shards = in_the_way.reduce(:merge)
          return false unless present?
          break if stale_shards.empty?
        end
        true
      end

      def advance_generation(generation)
        needed = @manifest.tables_to_make.map(&:first)
        generation.tables.all? do |table|
          expiry = @manifest.expiry_of(table, generation)
          whole = @shards.advance_epoch(table, @manifest.epoch) { _1 == @shards.root ? @manifest.expires_at : expiry }
          whole || !needed.include?(table) || (expiry && expiry <= root.now)
        end
      end

      # Another client has ended the change, and may have dropped its tables before these shards were made.
      def drop_late_shards
        kept = root.then { _1.missing? ? [] : Manifest.parse(_1.text).tables }
        (@manifest.tables - kept).each { |table| @shards.drop(table, nil) if @manifest.new?(table) }
      end

      def evicted = Error.new("OOM: Redis evicts the new shards of the filter #{@shards.name.inspect} to make room")
    end
    private_constant :Migration
  end
end
