# frozen_string_literal: true

require_relative "shards"

class BloomFilter
  class Redis
    # What is left of a filter whose root is gone. Tables take the first free ordinals, so it can be
    # found without a scan.
    class OrphanedKeys
      # A filter's shards expire within about this many milliseconds of each other.
      EXPIRY_SPREAD = 1000
      # How many ordinals and segments to look at before creating a filter, and in order to delete one.
      GLANCE = [4, 4].freeze
      SEARCH = [256, 4].freeze

      def initialize(shards)
        @shards = shards
      end

      def any? = orphans(*GLANCE).values.any? { _1.ready? && !_1.milliseconds_left.between?(0, EXPIRY_SPREAD) }

      # Those that <tt>any?</tt> looks at.
      def first_keys = positions(*GLANCE).map { |position| @shards.key(*position) }

      def delete
        tables = orphans(*SEARCH).filter_map do |(ordinal, _), shard|
          next Manifest.from_format1(shard.text, nil).tables.first if shard.version == 1

          Table.new(ordinal, shard.id, shard.number_at(Layout::SEGMENTS_AT), 0) if shard.ready?
        end
        tables.uniq.each { |table| @shards.drop(table, nil) }
      end

      # Version 1.0 of the gem stored a namespaced client's filter outside the namespace.
      def check_none_outside_namespace
        connection = @shards.connection.outside_namespace or return
        outside = Shards.new(connection, @shards.name)
        found = outside.look(Array.new(8) { |segment| outside.key(0, segment) })
        return if found.none?(&:made_in_format1?)

        raise IncompatibleError,
              "the Redis filter #{@shards.name.inspect} is not in this namespace, but version 1.0 stored one " \
              "outside it. Open that with a client that has no namespace. Then go on using it, or destroy it, " \
              "or copy it in with BloomFilter::Redis.upload(namespaced_client, name, filter.to_local)"
      rescue StandardError => e
        # A user who may not read outside the namespace has stored nothing there.
        raise unless e.message.start_with?("NOPERM")
      end

      private

      # Others may be creating and destroying. A root comes first and goes last, so it is lost only
      # if it is missing between two probes of a shard.
      def orphans(ordinals, segments)
        found = probe(positions(ordinals, segments))
        return {} if found.empty? || !@shards.look([@shards.root]).first.missing?

        probe(found.keys).select { |position, shard| shard.id == found[position].id }
      end

      def positions(ordinals, segments)
        [0].product([*1..ordinals + segments]) + [*1..ordinals].product([*0...segments])
      end

      def probe(positions)
        shards = @shards.look(positions.map { |position| @shards.key(*position) })
        positions.zip(shards).to_h.reject { |_, shard| shard.missing? }.each_value { Shards.check_ours(_1.head) }
      end
    end
    private_constant :OrphanedKeys
  end
end
