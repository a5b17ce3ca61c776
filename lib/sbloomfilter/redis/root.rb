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
      Reading = Struct.new(:manifest, :text, :now, :heartbeat) do
        # What the root shows once it has taken +manifest+.
        def of(manifest) = Reading.new(manifest, manifest.text, now, heartbeat)

        def uncommitted? = manifest && !manifest.committed

        # A filter that is still being filled, or is being deleted, counts as none.
        def of_ready_filter = manifest&.current ? self : Reading.new(nil, "", now)
      end

      attr_reader :shards

      def initialize(shards)
        @shards = shards
      end

      # The manifest as it is, which is nil if there is no filter. This writes nothing.
      def look
        root, = shards.look([shards.root])
        return Reading.new(nil, "", root.now) if root.missing?

        Shards.check_ours(root.head)
        return format1(root) if root.version == 1

        Reading.new(Manifest.parse(root.text), root.text, root.now, root.number_at(Layout::HEARTBEAT_AT))
      end

      # The committed manifest.
      def read
        reading = look
        reading = help(reading) while reading.uncommitted?
        reading
      end

      # Makes the changes that the block gives for a reading, if any. The block is asked again if
      # another client is quicker. Returns a reading from afterwards.
      def update(reading = read)
        loop do
          changes = yield(reading) or return reading
          attempt = reading.manifest.changed(reading.now, **changes)
          made = change(reading, attempt)
          reading = read
          return reading if made || reading.manifest&.nonce == attempt.nonce
        end
      end

      # Returns whether +attempt+ has taken the place of the reading's manifest.
      def change(reading, attempt)
        shards.swap(reading.text, attempt).tap { |made| Migration.new(shards, reading.of(attempt)).run if made }
      end

      # A failover can lose a node's part of the last change, and leave shards behind the root or
      # ahead of it. This brings them all to one new epoch, and returns whether any had another.
      def repair(reading)
        manifest = reading.manifest
        epochs = manifest.live_generations.flat_map(&:tables).flat_map { |table| shards.epochs_of(table) }
        return false if epochs.all?(manifest.epoch)

        Migration.new(shards, reading).advance_epoch
        change(reading, manifest.changed([reading.now, epochs.max + 1].max))
        true
      end

      # Deletes the filter, if the block approves of its manifest.
      def destroy
        loop do
          reading = look
          return unless reading.manifest && yield(reading.manifest)
          return if change(reading, reading.manifest.changed(reading.now, current: nil, replacement: nil, retired: nil))
        end
      end

      private

      # Another client's change that is withdrawn for want of memory is no error of this one's.
      def help(reading)
        Migration.new(shards, reading).run
        look
      rescue StandardError => e
        raise unless Clients.out_of_memory?(e)

        look.tap { |after| raise e if after.text == reading.text }
      end

      def format1(root) = Reading.new(Manifest.from_format1(root.text, root.expires_at), root.text, root.now, 0)
    end
    private_constant :Root
  end
end
