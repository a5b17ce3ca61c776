# frozen_string_literal: true

require_relative "contents"

class BloomFilter
  class Redis
    # Adds the cells of a local filter to one in Redis, while other clients go on adding.
    #
    # The union is tried on a local copy first, so the rules and the errors are those of local filters.
    class Union
      LARGEST_RANGE = 1 << 16
      SMALLEST_RANGE = 64

      def initialize(store)
        @store = store
        @shards = store.shards
        @range = LARGEST_RANGE
      end

      def run(other)
        united = try_locally(other)
        united = try_locally(other) until add_tables(united)
        # Counters add up, so they must not get their own counts again.
        unite_tables((@generation.config.to_h[:kind] == :counting ? other : united).to_bytes)
        check_unchanged(@store.refresh)
      end

      private

      def try_locally(other)
        @state = @store.refresh
        @generation = @state.generation
        check_unchanged(@state)
        Contents.new(@store).download.merge(other)
      end

      # Gives the filter the layers that the copy has gained. False if it has changed meanwhile.
      def add_tables(united)
        config = united.__send__(:filter_config)
        kept = Array.new(Native::Remote.tables(config).size) { |index| index if index < @generation.tables.size }
        @store.migrate { |latest| [config, kept] if kept.include?(nil) && same?(latest, @generation.config) }
        check_unchanged(@state = @store.state)
        @generation = @state.generation
        same?(@generation.config, config)
      end

      def same?(config, other) = Native::Remote.header(config) == Native::Remote.header(other)

      def check_unchanged(state)
        return if !state.replacement_view && (@generation.tables - state.generation.tables).empty?

        raise Error, "a filter that is being rebuilt or cleared cannot take in another filter, whose keys would " \
                     "miss the new one; merge afterwards, or add the keys themselves"
      end

      def unite_tables(bytes)
        at = Native::Remote.header(@generation.config).bytesize
        @generation.layout.each do |table, size|
          table.segments.times { |segment| unite(table, segment, bytes.byteslice(at + (segment * size), size)) }
          at += table.segments * size
        end
      end

      # A shorter range is less likely to change between its read and its write.
      def unite(table, segment, cells)
        key = @shards.key(table.ordinal, segment)
        done = 0
        while done < cells.size
          theirs = cells.byteslice(done, @range)
          is_united = unite_range(table, key, table.cells_at + done, theirs)
          done += theirs.size if is_united
          @range = (is_united ? @range * 2 : @range / 4).clamp(SMALLEST_RANGE, LARGEST_RANGE)
        end
      end

      def unite_range(table, key, start, theirs)
        @store.renew_lease
        ours = @store.connection.fetch(key, theirs.size, start)
        return recover if ours.size < theirs.size

        united = Native::Remote.united(@generation.config, ours, theirs)
        return true if united == ours

        answer = exchange(table, key, [start, ours, united, used_in(united) - used_in(ours)])
        answer ? answer == "1" : recover
      end

      def used_in(cells) = Native::Remote.count_united(@generation.config, cells, cells.size)

      def exchange(table, key, arguments)
        stamp = table.stamp(@state.manifest.epoch)
        cells_end = table.cells_at + @generation.layout.assoc(table)[1]
        RequestIds.with_one do |id|
          packed = [id.size, id, stamp.size, stamp, cells_end, Float::INFINITY].pack("C a* C a* E E")
          @shards.run(Script::EXCHANGE, [key], Shards::FLAG) { [packed, *arguments] }
        end.dig(0, 0)
      end

      def recover
        check_unchanged(@state = @store.recover(:stale, @state))
        false
      end
    end
    private_constant :Union
  end
end
