# frozen_string_literal: true

require_relative "../base/request"
require_relative "rebuild"
require_relative "remains"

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
        @remains = Remains.new(@shards)
        @ttl = ttl && milliseconds(ttl)
      end

      # The block fills a Store, if the request has a +populate+.
      def open(request, &populate)
        populate = nil unless request.populate
        store = find_or_create do |reading|
          @remains.check_none_outside_namespace
          create(reading, request.plan || raise(@shards.missing("does not exist, or is gone")), &populate)
        end
        check(request, store.state.manifest)
        wait_for(store.state.manifest.successor) until strengthen(store, request, &populate)
        store
      end

      # No one sees a part of the filter, wherever this stops.
      def upload(filter)
        bytes = filter.__send__(:portable_bytes)
        stored = Native::Plan.parse(bytes)
        Native::Remote.header(stored)
        made = false
        store = find_or_create do |reading|
          plan = Native::Remote.shifted(stored, Contents.lead(reading))
          made = create(reading, plan) { |fresh| Contents.new(fresh).upload(bytes, plan) }
        end
        made ? store : raise(Error, "the Redis filter #{@shards.name.inspect} exists; destroy it first")
      end

      def destroy
        @root.destroy { true }
        @remains.delete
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

          wait_for(reading.manifest.successor)
        end
      end

      def wait_for(successor)
        if Rebuild.under_way.include?(successor&.id)
          raise IOError, "this thread is filling the Redis filter #{@shards.name.inspect}"
        end

        sleep POLL
      end

      def create(reading, plan, &populate)
        @remains.check_none
        blank = Manifest.blank(@ttl)
        return Rebuild.new(@root, plan).run(reading, blank, &populate) if populate

        current = Generation.fresh(plan, reading.now)
        @root.change(reading, blank.changed(reading.now, current:, expires_at: @ttl && (reading.now + @ttl)))
      end

      def check(request, manifest)
        request.check(manifest.current.plan)
        return if @ttl.nil? || @ttl == manifest.ttl

        raise IncompatibleError, "the stored filter has #{manifest.ttl ? "ttl #{manifest.ttl / 1e3}" : "no ttl"}"
      end

      # Tells whether the filter keeps the promise. It may not while another client rebuilds it.
      def strengthen(store, request, &)
        plan = store.state.side.plan
        shortfall = request.shortfall(plan)
        return true if shortfall.empty?

        larger = plan.with(StoredKind.class_of(plan.to_h[:kind]), shortfall)
        Rebuild.new(@root, larger).run(store.state.reading, &) unless store.usable_state(query: false).mirror
        request.shortfall(store.refresh.side.plan).empty?
      end
    end
    private_constant :Opening
  end
end
