# frozen_string_literal: true

require_relative "../filter/opening"
require_relative "rebuild"
require_relative "orphaned_keys"

class BloomFilter
  class Redis
    # An Opening for a name in Redis.
    class RedisOpening < Opening
      ATTEMPTS = 10

      # The block gets a Store, and whether that is only being filled. It returns the filter for it.
      def initialize(shards, request, ttl, &filter_for)
        super(request, &nil)
        @shards = shards
        @root = Root.new(shards)
        @ttl = ttl && milliseconds(ttl)
        @filter_for = filter_for
        @attempts = 0
      end

      # Creates the filter from a local one. No one sees a part of it, wherever this stops.
      def upload(filter)
        bytes = filter.__send__(:portable_bytes)
        stored = Native::Config.parse(bytes)
        Native::Remote.header(stored)
        loop do
          raise Error, "the Redis filter #{@shards.name.inspect} exists; destroy it first" if read_store

          config = Native::Remote.shifted(stored, Contents.clock_offset(@snapshot))
          return if populate(config) { |store| Contents.new(store).upload(bytes, config) }
        end
      end

      private

      def milliseconds(ttl)
        return (ttl * 1000).round if (0.001..1e12).cover?(Arguments.real(:ttl, ttl))

        raise ArgumentError, "ttl must be from 0.001 to 1e12 seconds, not #{ttl}"
      end

      def attach
        return check_creatable unless (@store = read_store)

        @request.check(@store.config)
        check_ttl(@store.state.manifest.ttl)
        @filter_for.call(@store, false)
      end

      # Waits until no one is making the filter. Nil if there is none.
      def read_store
        loop do
          @snapshot, query_only = Store.read(@root, query: true)
          manifest = @snapshot.manifest or return
          return Store.new(@root, @snapshot, query_only:) if manifest.current

          wait_for(manifest.replacement&.id)
        end
      end

      def check_creatable
        OrphanedKeys.new(@shards).check_none_outside_namespace
        raise @shards.missing("does not exist, or is gone") unless @request.config
      end

      def check_ttl(stored)
        return if @ttl.nil? || @ttl == stored

        raise IncompatibleError, "the stored filter has #{stored ? "ttl #{stored / 1e3}" : "no ttl"}"
      end

      def create
        now = @snapshot.now
        current = Generation.fresh(@request.config, now)
        @root.change(@snapshot, blank_manifest.changed(now, current:, expires_at: @ttl && (now + @ttl)))
      end

      def create_filled
        populate(@request.config) { |store| yield @filter_for.call(store, true) }
        nil
      end

      def populate(config, &) = Rebuild.new(@root, config).run(@snapshot, blank_manifest, &)

      def blank_manifest
        raise @shards.missing("vanishes while it is being made") if (@attempts += 1) > ATTEMPTS

        OrphanedKeys.new(@shards).check_none
        Manifest.blank(@ttl)
      end

      def name = @shards.name

      def config_of(_) = @store.config

      def rebuild_under_way(_) = @store.state.manifest.replacement&.id
    end
    private_constant :RedisOpening
  end
end
