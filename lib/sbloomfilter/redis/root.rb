# frozen_string_literal: true

require_relative "migration"

class BloomFilter
  class Redis
    # The key that holds a filter's manifest, and the one way to change a filter's tables.
    #
    # A change puts the next epoch's manifest there, brings every shard to that epoch, and marks the
    # manifest as committed. Writers use only committed manifests, and a shard refuses writes from another
    # epoch. So all writes of one epoch come before all writes of the next.
    #
    # Whoever finds a change uncommitted finishes it, so no one waits for a client that has died.
    class Root
      # A manifest as it was read at +now+. +text+ is what the root held, and +heartbeat+ is when its
      # rebuilder was last alive.
      Snapshot = Struct.new(:manifest, :text, :now, :heartbeat) do
        # What the root shows once it has taken +manifest+.
        def of(manifest) = Snapshot.new(manifest, manifest.text, now, heartbeat)

        def uncommitted? = manifest && !manifest.committed

        def changing? = uncommitted? || manifest&.replacement

        # A filter that is still being filled, or is being deleted, counts as none.
        def of_ready_filter = manifest&.current ? self : Snapshot.new(nil, "", now)
      end

      attr_reader :shards

      def initialize(shards)
        @shards = shards
      end

      # The manifest as it is, which is nil if there is no filter. This writes nothing.
      def look
        root, = shards.look([shards.root])
        return Snapshot.new(nil, "", root.now) if root.missing?

        Shards.check_ours(root.head)
        return format1(root) if root.version == 1

        Snapshot.new(Manifest.parse(root.text), root.text, root.now, root.number_at(Layout::HEARTBEAT_AT))
      end

      # The committed manifest.
      def read
        snapshot = look
        snapshot = help(snapshot) while snapshot.uncommitted?
        snapshot
      end

      # Makes the changes that the block gives for a snapshot, if any. The block is asked again if
      # another client is quicker. Returns a snapshot from afterwards.
      def update(snapshot = read)
        loop do
          changes = yield(snapshot) or return snapshot
          attempt = snapshot.manifest.changed(snapshot.now, **changes)
          made = change(snapshot, attempt)
          snapshot = read
          return snapshot if made || snapshot.manifest&.nonce == attempt.nonce
        end
      end

      # Returns whether +attempt+ has taken the place of the snapshot's manifest.
      def change(snapshot, attempt)
        shards.swap(snapshot.text, attempt).tap { |made| Migration.new(shards, snapshot.of(attempt)).run if made }
      end

      # A failover can lose a node's part of the last change, and leave shards behind the root or
      # ahead of it. This brings them all to one new epoch, and returns whether any had another.
      def repair(snapshot)
        manifest = snapshot.manifest
        epochs = manifest.live_generations.flat_map(&:tables).flat_map { |table| shards.epochs_of(table) }
        return false if epochs.all?(manifest.epoch)

        Migration.new(shards, snapshot).advance_epoch
        change(snapshot, manifest.changed([snapshot.now, epochs.max + 1].max))
        true
      end

      # Deletes the filter, if the block approves of its manifest.
      def destroy
        loop do
          snapshot = look
          return unless snapshot.manifest && yield(snapshot.manifest)

          nothing = snapshot.manifest.changed(snapshot.now, current: nil, replacement: nil, retired: nil)
          return if change(snapshot, nothing)
        end
      end

      private

      # Another client's change that is withdrawn for want of memory is no error of this one's.
      def help(snapshot)
        Migration.new(shards, snapshot).run
        look
      rescue StandardError => e
        raise unless Clients.out_of_memory?(e)

        look.tap { |after| raise e if after.text == snapshot.text }
      end

      def format1(root) = Snapshot.new(Manifest.from_format1(root.text, root.expires_at), root.text, root.now, 0)
    end
    private_constant :Root
  end
end
