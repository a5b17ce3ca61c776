# frozen_string_literal: true

require_relative "../base/reentry"
require_relative "contents"
require_relative "lease"

class BloomFilter
  class Redis
    # Fills a replacement, and puts it in the place of the filter that answers, if there is one.
    class Rebuild
      def initialize(root, config)
        @root = root
        @config = config
        @owner = Process.pid
      end

      # Yields a Store of the replacement, and returns whether it began: it does not if the root has
      # changed since +snapshot+. +blank+ is the manifest to start from if there is no filter yet.
      def run(snapshot, blank = nil, &)
        @replacement = Generation.fresh(@config, snapshot.now)
        @lease = Lease.new(@root, @replacement.id)
        before = blank&.with(expires_at: snapshot.now + first_life) || snapshot.manifest
        attempt = before.changed(snapshot.now, replacement: @replacement)
        @lease.hold { begin_with(snapshot, attempt)&.then { fill(_1, &) } }
      ensure
        # A child that is forked in the block unwinds through here too. If the server cannot be
        # reached, the lease runs out.
        Clients.attempt { withdraw } if !@done && @owner == Process.pid
      end

      private

      # It is not extended while the shards are being made.
      def first_life
        shards = Native::Remote.tables(@config).sum(&:first)
        Lease::POPULATING_LIFE + (Shards::UNCOMMITTED_LIFE_PER_SHARD * shards)
      end

      def ours?(generation) = generation&.id == @replacement.id

      def begin_with(snapshot, attempt)
        made = @root.change(snapshot, attempt)
        snapshot = @root.read
        raise @root.shards.missing if made && !snapshot.manifest

        Store.new(@root, snapshot, @lease) if made || ours?(snapshot.manifest&.replacement)
      end

      def fill(store)
        Reentry.holding(@replacement.id) { yield store }
        config, used = Contents.new(store).usage
        Native::Remote.check_not_overfull(config, used) if store.state.manifest.current
        switch(store)
        @done = true
      ensure
        store.close
      end

      # The shards of a new filter stop expiring first, so that none that is ready can lose them.
      def switch(store)
        @lease.stop_extending_life
        store.update { |manifest, snapshot| lifetime(manifest, snapshot.now) if ours?(manifest.replacement) }
        store.update do |manifest, snapshot|
          next unless ours?(manifest.replacement)

          retired = manifest.current&.retired(snapshot.now)
          { current: manifest.replacement, replacement: nil, retired:, filled: true }
        end
      end

      def lifetime(manifest, now) = ({ expires_at: manifest.ttl && (now + manifest.ttl) } unless manifest.current)

      # Shards that are not yet made are not made first.
      def withdraw
        found = @root.look
        return unless ours?(found.manifest&.replacement)

        Migration.new(@root.shards, found).withdraw if found.uncommitted?
        @root.update { |snapshot| { replacement: nil } if ours?(snapshot.manifest&.replacement) }
      end
    end
    private_constant :Rebuild
  end
end
