# frozen_string_literal: true

require "io/wait"
require_relative "contents"

class BloomFilter
  class Redis
    # Fills a successor, and puts it in the place of the filter that answers, if there is one.
    #
    # A thread shows the others that this process is alive. If that falls silent, the next client
    # drops the successor, and then nothing that this process does on waking reaches a shard.
    class Rebuild
      BEATS_PER_PATIENCE = 5
      # A filter that has never been ready expires this many milliseconds after its maker's death.
      UNBORN_LIFE = 60_000

      # Rebuilds a store's filter with other keywords, as +run+ does.
      def self.of(store, type, options, &)
        state = store.refresh
        plan = state.side.plan.with(type, options)
        Native::Remote.check_same_sort(plan, state.side.plan)
        raise Error, "another rebuild of this filter is under way" if state.manifest.successor

        new(store.root, plan).run(state.reading, &)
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
        attempt = blank&.with(expires_at: reading.now + UNBORN_LIFE) || reading.manifest
        with_heartbeat { begin_with(reading, attempt.changed(successor: @successor))&.then { fill(_1, &) } }
      ensure
        withdraw if !@done && owner?
      end

      private

      # A child that is forked in the block unwinds through here too.
      def owner? = @owner == Process.pid

      def ours?(side) = side&.id == @successor.id

      def begin_with(reading, attempt)
        made = @root.change(reading, attempt)
        reading = @root.read
        raise @root.shards.missing if made && !reading.manifest

        Store.new(@root, reading, @successor.id) if made || ours?(reading.manifest&.successor)
      end

      def fill(store)
        yield store
        plan, used = Contents.new(store).tally
        Native::Remote.check_not_overfull(plan, used) if store.state.manifest.current
        switch(store)
        @done = true
      ensure
        store.close
      end

      # The shards of a new filter stop expiring first, so that none that is ready can lose them.
      def switch(store)
        store.update { |manifest, reading| lifetime(manifest, reading.now) if ours?(manifest.successor) }
        store.update do |manifest, reading|
          next unless ours?(manifest.successor)

          { current: manifest.successor, successor: nil,
            retired: manifest.current&.retired(reading.now, manifest.epoch + 1) }
        end
      end

      def lifetime(manifest, now)
        @lasting = true
        { expires_at: manifest.ttl && (now + manifest.ttl) } unless manifest.current
      end

      def withdraw
        @root.update { |reading| { successor: nil } if ours?(reading.manifest&.successor) }
      rescue StandardError
        # This is as if the process had died, and the error that stopped the rebuild says more.
        nil
      end

      def with_heartbeat
        stop, stopper = IO.pipe
        @root.shards.connection.aside do |connection|
          root = Root.new(Shards.new(connection, @root.shards.name))
          thread = Thread.new { beat(root) until stop.wait_readable(Store::PATIENCE / 1e3 / BEATS_PER_PATIENCE) }
          yield
        ensure
          stopper.puts if owner?
          thread&.join
        end
      ensure
        [stop, stopper].each { |io| io&.close }
      end

      def beat(root)
        root.beat(@successor.id)
        root.update do |reading|
          manifest = reading.manifest
          next if @lasting || !ours?(manifest&.successor) || manifest.current

          { expires_at: reading.now + UNBORN_LIFE } if manifest.expires_at < reading.now + (UNBORN_LIFE / 2)
        end
      rescue StandardError
        # The next beat may get through, and the rebuild itself raises if none does.
        nil
      end
    end
    private_constant :Rebuild
  end
end
