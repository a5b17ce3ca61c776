# frozen_string_literal: true

require "io/wait"
require_relative "store"

class BloomFilter
  class Redis
    # A rebuilder's lease on its replacement. If that is not renewed, the next client drops the
    # replacement, and then nothing that the rebuilder does on waking reaches a shard.
    #
    # The caller's block may be busy elsewhere for long, so a thread renews the lease through a
    # connection of its own. Where that gets no connection, the block's own calls renew it.
    class Lease
      RENEWALS_PER_LEASE = 5
      # A filter that has never been ready expires this many milliseconds after its maker's death.
      POPULATING_LIFE = 60_000

      attr_reader :id

      def initialize(root, id)
        @root = root
        @id = id
        @renewed_at = RequestIds.now
      end

      # Renews the lease for as long as the block runs.
      def hold
        connect = @root.shards.connection.connector or return yield
        owner = Process.pid
        IO.pipe do |stop, stopper|
          thread = Thread.new { renew_until(stop, connect) }
          yield
        ensure
          # A child that is forked in the block unwinds through here too.
          stopper.puts if owner == Process.pid
          thread&.join
        end
      end

      def renew_if_overdue
        renew(@root) if RequestIds.now - @renewed_at > 2 * interval
      end

      # From now on the filter keeps whichever expiry it is given.
      def stop_extending_life
        @has_own_expiry = true
      end

      private

      def interval = Store::LEASE_TIMEOUT / 1e3 / RENEWALS_PER_LEASE

      def renew_until(stop, connect)
        renew_through(connect) until stop.wait_readable(interval)
      ensure
        @own_connection&.close
      end

      def renew_through(connect)
        @own_connection ||= connect.call
        renew(Root.new(Shards.new(@own_connection, @root.shards.name)))
      rescue StandardError
        # The next renewal may get through, and the rebuild itself raises if none does.
        nil
      end

      def renew(root)
        return if root.shards.run(Script::HEARTBEAT, [root.shards.root], Shards::FLAG) { @id } == %w[0]

        @renewed_at = RequestIds.now
        extend_life(root, root.look)
      end

      # It never helps with another change, which could take longer than the lease lasts.
      def extend_life(root, snapshot)
        manifest = snapshot.manifest
        return if @has_own_expiry || !populating?(manifest) || snapshot.uncommitted?
        return if manifest.expires_at > snapshot.now + (POPULATING_LIFE / 2)

        root.change(snapshot, manifest.changed(snapshot.now, expires_at: snapshot.now + POPULATING_LIFE))
      end

      def populating?(manifest) = manifest&.replacement&.id == @id && manifest.current.nil?
    end
    private_constant :Lease
  end
end
