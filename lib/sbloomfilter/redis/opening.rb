# frozen_string_literal: true

require_relative "../base/request"
require_relative "rebuild"
require_relative "orphaned_keys"

class BloomFilter
  class Redis
    # Finds a filter or creates it, so that clients that race end with one.
    class Opening
      # How long to wait before the next look, while another client fills the filter.
      POLL = 0.02
      ATTEMPTS = 10

      def initialize(client, name, ttl = nil)
        @shards = Shards.new(Connection.new(client), name)
        @root = Root.new(@shards)
        @orphaned_keys = OrphanedKeys.new(@shards)
        @ttl = ttl && milliseconds(ttl)
      end

      # The block fills a Store, if the request has a +populate+.
      def open(request, &populate)
        populate = nil unless request.populate
        store = find_or_create do |reading|
          @orphaned_keys.check_none_outside_namespace
          create(reading, request.config || raise(@shards.missing("does not exist, or is gone")), &populate)
        end
        check(request, store.state.manifest)
        wait_for(store.state.manifest.replacement) until strengthen(store, request, &populate)
        store
      end

      # No one sees a part of the filter, wherever this stops.
      def upload(filter)
        bytes = filter.__send__(:portable_bytes)
        stored = Native::Config.parse(bytes)
        Native::Remote.header(stored)
        made = false
        store = find_or_create do |reading|
          config = Native::Remote.shifted(stored, Contents.clock_offset(reading))
          made = create(reading, config) { |fresh| Contents.new(fresh).upload(bytes, config) }
        end
        made ? store : raise(Error, "the Redis filter #{@shards.name.inspect} exists; destroy it first")
      end

      def destroy
        @root.destroy { true }
        @orphaned_keys.delete
      end

      private

      def milliseconds(ttl)
        return (ttl * 1000).round if (0.001..1e12).cover?(Arguments.real(:ttl, ttl))

        raise ArgumentError, "ttl must be from 0.001 to 1e12 seconds, not #{ttl}"
      end

      def find_or_create
        ATTEMPTS.times do
          reading, query_only = finished
          return Store.new(@root, reading, query_only:) if reading.manifest

          yield reading
        end
        raise @shards.missing("vanishes while it is being made")
      end

      # As Store.read, from when no one is making the filter.
      def finished
        loop do
          reading, query_only = Store.read(@root, query: true)
          return [reading, query_only] if reading.manifest.nil? || reading.manifest.current

          wait_for(reading.manifest.replacement)
        end
      end

      def wait_for(replacement)
        if Rebuild.under_way.include?(replacement&.id)
          raise IOError, "this thread is filling the Redis filter #{@shards.name.inspect}"
        end

        sleep POLL
      end

      def create(reading, config, &populate)
        @orphaned_keys.check_none
        blank = Manifest.blank(@ttl)
        return Rebuild.new(@root, config).run(reading, blank, &populate) if populate

        current = Generation.fresh(config, reading.now)
        @root.change(reading, blank.changed(reading.now, current:, expires_at: @ttl && (reading.now + @ttl)))
      end

      def check(request, manifest)
        request.check(manifest.current.config)
        return if @ttl.nil? || @ttl == manifest.ttl

        raise IncompatibleError, "the stored filter has #{manifest.ttl ? "ttl #{manifest.ttl / 1e3}" : "no ttl"}"
      end

      # Returns whether the filter keeps the promise. It may not while another client rebuilds it.
      def strengthen(store, request, &)
        config = store.state.generation.config
        shortfall = request.shortfall(config)
        return true if shortfall.empty?

        larger = config.with(StoredKind.class_of(config.to_h[:kind]), shortfall)
        Rebuild.new(@root, larger).run(store.state.reading, &) unless store.usable_state(query: false).replacement_view
        request.shortfall(store.refresh.generation.config).empty?
      end
    end
    private_constant :Opening
  end
end
