# frozen_string_literal: true

require_relative "../filter/opening"
require_relative "rebuild"
require_relative "orphaned_keys"

class BloomFilter
  class Redis
    # An Opening for a name in Redis.
    class RedisOpening < Opening
      ATTEMPTS = 10

      # The block returns a filter for a Store.
      def initialize(shards, request, ttl, &filter_for)
        super(request, &nil)
        @shards = shards
        @root = Root.new(shards)
        @ttl = ttl && Manifest.milliseconds(:ttl, ttl)
        @filter_for = filter_for
        @attempts = 0
      end

      def populates? = !@request.populate.nil?

      # Opens the name from the start, and returns its Store. With +refill+, a filter that another client
      # has made without +populate:+ gets those keys too, beside its own.
      def store(refill: false) = dup.find_store(refill)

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

      protected

      def find_store(refill)
        filter = call
        return @store if !refill || @store.state.manifest.filled

        Filling.run(filter) { @request.populate.call(filter) }
        @store.update { |manifest, _| { filled: true } unless manifest.filled }
        @store
      end

      private

      def attach
        return check_creatable unless (@store = read_store)

        @request.check(@store.config)
        check_ttl(@store.state.manifest.ttl)
        @filter_for.call(@store)
      end

      # Waits until no one is making the filter. Nil if there is none. A new period can wait for the first call.
      def read_store
        loop do
          @snapshot = @created || @root.look
          @snapshot, query_only = @snapshot.changing? ? Store.read(@root, query: true) : [@snapshot, false]
          manifest = @snapshot.manifest or return
          return Store.new(@root, @snapshot, query_only:) if manifest.current

          wait_for(manifest.replacement&.id)
        end
      end

      def check_creatable
        orphaned_keys.check_none_outside_namespace
        raise @shards.missing("does not exist, or is gone") unless @request.config
      end

      def check_ttl(stored)
        return if @ttl.nil? || @ttl == stored

        raise IncompatibleError, "the stored filter has #{stored ? "ttl #{stored / 1e3}" : "no ttl"}"
      end

      def create
        now = @snapshot.now
        current = Generation.fresh(@request.config, now)
        manifest = Manifest.blank(@ttl).changed(now, current:, expires_at: @ttl && (now + @ttl))
        committed = manifest.with(committed: true)
        return @created = @snapshot.of(committed) if @shards.create_whole(committed, orphaned_keys.first_keys)

        check_name_is_free
        @root.change(@snapshot, manifest)
      end

      def create_filled
        populate(@request.config) { |store| yield @filter_for.call(store) }
        nil
      end

      def populate(config, &)
        check_name_is_free
        Rebuild.new(@root, config).run(@snapshot, Manifest.blank(@ttl), &)
      end

      def check_name_is_free
        raise @shards.missing("vanishes while it is being made") if (@attempts += 1) > ATTEMPTS

        return unless orphaned_keys.any?
        return orphaned_keys.delete if @request&.populate

        # Starting empty over the rest of an evicted filter would lose its keys in silence.
        raise @shards.missing("has lost its root, and BloomFilter::Redis.destroy removes the rest")
      end

      def orphaned_keys = OrphanedKeys.new(@shards)

      def name = @shards.name

      def config_of(_) = @store.config

      def rebuild_under_way(_) = @store.state.manifest.replacement&.id
    end
    private_constant :RedisOpening
  end
end
