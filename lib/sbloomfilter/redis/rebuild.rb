# frozen_string_literal: true

require_relative "contents"
require_relative "lease"

class BloomFilter
  class Redis
    # Fills a successor, and puts it in the place of the filter that answers, if there is one.
    class Rebuild
      # Rebuilds a store's filter with other keywords, as +run+ does.
      def self.of(store, type, options, &)
        state = store.refresh
        plan = state.side.plan.with(type, options)
        Native::Remote.check_same_sort(plan, state.side.plan)
        raise Error, "another rebuild of this filter is under way" if state.manifest.successor

        new(store.root, plan).run(state.reading, &)
      end

      # The ids of the successors that the caller is filling, and so must not wait for. Under a
      # scheduler, another fiber's work goes on meanwhile.
      def self.under_way
        thread = Thread.current
        return thread[:bloom_successors] ||= [] if Fiber.scheduler

        thread.thread_variable_get(:bloom_successors) || thread.thread_variable_set(:bloom_successors, [])
      end

      def initialize(root, plan)
        @root = root
        @plan = plan
        @owner = Process.pid
      end

      # Yields a Store of the successor, and tells whether it began: it does not if the root has
      # changed since +reading+. +blank+ is the manifest to start from if there is no filter yet.
      def run(reading, blank = nil, &)
        @successor = Generation.fresh(@plan, reading.now)
        @lease = Lease.new(@root, @successor.id)
        before = blank&.with(expires_at: reading.now + first_life) || reading.manifest
        @lease.hold { begin_with(reading, before.changed(reading.now, successor: @successor))&.then { fill(_1, &) } }
      ensure
        # A child that is forked in the block unwinds through here too. If the server cannot be
        # reached, the lease runs out.
        Clients.attempt { withdraw } if !@done && @owner == Process.pid
      end

      private

      # It is not extended while the shards are being made.
      def first_life = Lease::UNBORN_LIFE + (Shards::DRAFT_LIFE_PER_SHARD * Native::Remote.tables(@plan).sum(&:first))

      def ours?(side) = side&.id == @successor.id

      def begin_with(reading, attempt)
        made = @root.change(reading, attempt)
        reading = @root.read
        raise @root.shards.missing if made && !reading.manifest

        Store.new(@root, reading, @lease) if made || ours?(reading.manifest&.successor)
      end

      def fill(store)
        Rebuild.under_way << @successor.id
        yield store
        plan, used = Contents.new(store).tally
        Native::Remote.check_not_overfull(plan, used) if store.state.manifest.current
        switch(store)
        @done = true
      ensure
        Rebuild.under_way.delete(@successor.id)
        store.close
      end

      # The shards of a new filter stop expiring first, so that none that is ready can lose them.
      def switch(store)
        @lease.stop_extending_life
        store.update { |manifest, reading| lifetime(manifest, reading.now) if ours?(manifest.successor) }
        store.update do |manifest, reading|
          next unless ours?(manifest.successor)

          { current: manifest.successor, successor: nil, retired: manifest.current&.retired(reading.now) }
        end
      end

      def lifetime(manifest, now) = ({ expires_at: manifest.ttl && (now + manifest.ttl) } unless manifest.current)

      # Shards that are not yet made are not made first.
      def withdraw
        found = @root.look
        return unless ours?(found.manifest&.successor)

        Migration.new(@root.shards, found).withdraw if found.unsettled?
        @root.update { |reading| { successor: nil } if ours?(reading.manifest&.successor) }
      end
    end
    private_constant :Rebuild
  end
end
