# frozen_string_literal: true

require_relative "store"

class BloomFilter
  class Redis
    # A filter's cells as a whole: counting them, and copying them from and to a local filter.
    # Both keep the same bytes.
    class Contents
      # A count from this many bits is off by well under 1%.
      SAMPLE = 1_000_000
      # Clocks that differ by fewer seconds than this are taken to agree.
      CLOCK_NOISE = 1.0

      # How far this machine's clock is ahead of the server's.
      def self.clock_offset(snapshot)
        offset = Time.now.to_f - (snapshot.now / 1e3)
        offset.abs < CLOCK_NOISE ? 0.0 : offset
      end

      def initialize(store)
        @store = store
        @shards = store.shards
      end

      # The config, and the cells in use in each of its tables.
      def usage
        with_generation do |generation|
          config = generation.config
          [config, generation.layout.map { |table, bytes, live| live ? used(config, table, bytes) : 0 }]
        end
      end

      # An estimate of the keys in tables that share some. One that is in several tables of one
      # shape has the same cells in each.
      def united_count
        with_generation do |generation|
          alike = generation.layout.select(&:last).group_by { |table, bytes| [table.segments, bytes] }.values
          used = alike.to_h { |all| [all.dig(0, 0), united(generation.config, all.map(&:first), all.dig(0, 1))] }
          generation.config.approximate_count(generation.tables.map { |table| used.fetch(table, 0) })
        end
      end

      def download
        with_generation do |generation|
          offset = Contents.clock_offset(@store.state.snapshot)
          header = Native::Remote.header(Native::Remote.shifted(generation.config, -offset))
          length = header.bytesize + generation.config.size.last
          Native.load_chunks(length, chunks_of(generation, header)) { |kind| StoredKind.blank(BloomFilter, kind) }
        end
      end

      # Takes the cells of a stored filter, but for those of tables that have expired since.
      def upload(bytes, config)
        at = Native::Remote.header(config).bytesize
        tables = live_tables_by_period(@store.state.generation)
        Native::Remote.tables(config).each do |segments, size, _, period|
          table, = tables[period]&.shift
          segments.times { fill(config, table, _1, bytes.byteslice(at + (_1 * size), size)) } if table
          at += segments * size
        end
      end

      private

      def live_tables_by_period(generation)
        live = generation.tables.zip(Native::Remote.tables(generation.config)).select { |_, (_, _, is_live)| is_live }
        live.group_by { |_, facts| facts.last }
      end

      # Starts again if the filter drops a table meanwhile.
      def with_generation
        state = @store.refresh(query: true)
        loop do
          catch(:stale) { return yield state.generation }
          state = @store.recover(:stale, state, query: true)
        end
      end

      def chunks_of(generation, header)
        config = generation.config
        makers = generation.layout.flat_map do |table, bytes, live|
          Array.new(table.segments) { |segment| -> { live ? cells(config, table, segment, bytes) : "\0" * bytes } }
        end
        makers.unshift(-> { header })
        ->(_) { makers.shift&.call }
      end

      def check(table, head, length, bytes)
        throw :stale unless head.byteslice(Layout::ID_AT, 8) == table.raw_id && head.getbyte(Layout::READY_AT) == 1
        raise @shards.damaged if length < table.cells_at + bytes

        head.unpack1("N", offset: Layout::COUNT_AT)
      end

      # The server can count bits, but not counters.
      def used(config, table, bytes)
        counts_bits = config.to_h[:kind] != :counting
        range = [table.cells_at, table.cells_at + bytes - 1]
        answers = @shards.run(Script::COUNT, @shards.keys_of(table), /\A.{8}/mn, 8) { range }
        answers.sum do |answer|
          length, bits, head = answer.unpack("N N a*")
          check(table, head, length, bytes).tap { |count| raise @shards.damaged if counts_bits && count != bits }
        end
      end

      def cells(config, table, segment, bytes)
        shard = @store.connection.fetch(@shards.key(table.ordinal, segment), table.cells_at + bytes)
        count = check(table, shard, shard.size, bytes)
        shard.byteslice(table.cells_at..).tap do |cells|
          raise @shards.damaged unless Native::Remote.count_united(config, cells, bytes) == count
        end
      end

      # Keys spread evenly, so a few segments can stand for all.
      def united(config, tables, bytes)
        segments = tables.first.segments
        used = 0
        (0...segments).each do |segment|
          used += Native::Remote.count_united(config, tables.map { cells(config, _1, segment, bytes) }.join, bytes)
          return used * segments / (segment + 1) if used >= SAMPLE
        end
        used
      end

      # If the period has changed meanwhile, the table may be gone by right.
      def fill(config, table, segment, cells)
        count = Native::Remote.count_united(config, cells, cells.size)
        @store.renew_lease
        return if count.zero?

        key = @shards.key(table.ordinal, segment)
        filled = @shards.run(Script::FILL, [key], Shards::FLAG) { [table.raw_id, count, cells, table.cells_at] }
        raise @shards.missing if filled == %w[0] && @store.refresh.generation.live_tables.include?(table)
      end
    end
    private_constant :Contents
  end
end
