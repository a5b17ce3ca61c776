# frozen_string_literal: true

require_relative "lifetime"
require_relative "root"

class BloomFilter
  class Redis
    # One filter as this client knows it, and the changes that keep it going.
    class Store
      include Lifetime

      # Milliseconds after which a silent rebuilder counts as dead.
      LEASE_TIMEOUT = 5000

      # One snapshot. +view+ is that of the +generation+ that answers. While that is being
      # rebuilt, there is a +replacement_view+ too. A +query_only+ state lasts for one call.
      State = Struct.new(:snapshot, :generation, :view, :replacement_view, :one_server, :query_only) do
        def manifest = snapshot.manifest
      end

      attr_reader :root, :connection

      # Makes the changes that are due, and returns <tt>[snapshot, query_only]</tt>. The second is true
      # if the server refused those writes for a +query+, and the snapshot is of the filter as it is.
      def self.read(root, building = nil, query: false)
        [root.update { |snapshot| maintenance(snapshot, building) if snapshot.manifest }, false]
      rescue StandardError => e
        raise unless query && !building && Clients.refused?(e)

        [root.look.of_ready_filter, true]
      end

      # The changes that are due at a snapshot: dropping a dead rebuilder's replacement, and new periods.
      # The caller is not dead if it is +building+ the replacement itself.
      def self.maintenance(snapshot, building)
        generations = snapshot.manifest.generations.except(:retired)
        due = generations.transform_values { |generation| generation.at(snapshot.now) }
        replacement = generations[:replacement]
        due[:replacement] = nil if replacement && replacement.id != building && snapshot.now >= lease_end(snapshot)
        due unless due == generations
      end

      def self.lease_end(snapshot) = [snapshot.heartbeat, snapshot.manifest.replacement.since].max + LEASE_TIMEOUT

      # With a +lease+, it stands for that replacement, until it is closed.
      def initialize(root, snapshot, lease = nil, query_only: false)
        @root = root
        @connection = root.shards.connection
        @lease = lease
        @building = lease&.id
        @one_server = !connection.cluster?
        keep(snapshot, query_only:)
      end

      def shards = root.shards

      def state = @closed ? raise(IOError, "closed filter") : @state

      # The state under which to begin a call.
      def usable_state(query:)
        known = state
        renew_lease
        known.query_only ? refresh(query:) : known
      end

      def renew_lease = @lease&.renew_if_overdue

      # As it was at the last call.
      def config = @state.generation.config

      def close
        @closed = true
      end

      # Makes the changes that the block gives for a manifest, and returns the new state.
      def update(known = state && root.read)
        keep(ours(root.update(known) { |snapshot| yield ours(snapshot).manifest, snapshot }))
      end

      def refresh(query: false)
        snapshot, query_only = state && Store.read(root, @building, query:)
        return move_to(@opening.store(refill: true)) if !ours?(snapshot) && follows_name?

        keep(ours(snapshot), query_only:)
      end

      # Changes the generation that answers, by what the block gives for its config. With +with_replacement+, a
      # replacement that is being filled changes with it.
      def migrate(with_replacement: false)
        update(refresh.snapshot) do |manifest, snapshot|
          change = ->(role) { yield(manifest[role].config)&.then { manifest[role].migrated(_1).at(snapshot.now) } }
          role = role_in(manifest)
          generation = change.call(role) or next
          replacement = change.call(:replacement) if with_replacement && manifest.replacement
          { replacement:, role => generation }.compact
        end
      end

      # Deals with what cut a pass short under +state+, and returns the state to go on with.
      def recover(reason, state, role: role_in(state.manifest), query: false)
        raise shards.damaged if reason == :damaged

        fresh = refresh(query:)
        return fresh if reason == :expired || fresh.snapshot.text != state.snapshot.text
        return grow(state.manifest, role) if reason == :needs_room
        raise lost_shard if state.query_only

        repair(fresh.snapshot, query)
      end

      def keep_slots_apart
        @one_server = false
      end

      def view_of(generation, snapshot, epoch = generation.last_epoch || snapshot.manifest.epoch)
        ends = [Native::Remote.period_end(generation.config) * 1e3]
        ends << Store.lease_end(snapshot).to_f if snapshot.manifest.replacement && epoch != Native::Remote::ANY_EPOCH
        ordinals = generation.tables.map { |table| table && [table.ordinal, table.stamp(epoch)] }
        Native::Remote::View.new(generation.config, shards.escaped_name, ordinals, ends.min, @one_server)
      end

      private

      # Raises FullError if the config may not grow.
      def grow(full, role)
        grown = full[role].migrated(Native::Remote.grown(full[role].config))
        update { |manifest, _| { role => grown } if manifest.epoch == full.epoch }
      end

      def repair(snapshot, query)
        root.repair(snapshot) ? refresh(query:) : raise(lost_shard)
      rescue StandardError => e
        query && Clients.refused?(e) ? keep(snapshot, query_only: true) : raise
      end

      def ours?(snapshot) = snapshot.manifest&.id == @state.manifest.id

      def ours(snapshot)
        return snapshot if ours?(snapshot)

        advice = "call reload, which finds the filter that has its name, or makes it from the keywords of new"
        raise shards.missing("is gone", (advice if @opening))
      end

      def lost_shard = shards.missing("has a shard that is gone", "rebuild or clear makes the filter whole again")

      def role_in(manifest)
        return :current unless @building

        %i[replacement current].find { |role| manifest[role]&.id == @building } or
          raise Error, "the rebuild of the Redis filter #{shards.name.inspect} is over: it ended, or it was " \
                       "silent for #{LEASE_TIMEOUT / 1000} seconds and was given up; a slow block needs a " \
                       "second connection, which gets only the settings that the client was made with"
      end

      def keep(snapshot, query_only: false)
        manifest = snapshot.manifest
        generation = manifest[role_in(manifest)]
        return @state = query_only_state(snapshot, generation) if query_only

        replacement = manifest.replacement unless manifest.replacement.equal?(generation)
        views = [view_of(generation, snapshot), replacement && view_of(replacement, snapshot)]
        @state = State.new(snapshot, generation, *views, @one_server)
      end

      # No key is in a table before its change is committed. The others may be in any epoch.
      def query_only_state(snapshot, generation)
        generation = generation.at(snapshot.now).without do |table|
          snapshot.uncommitted? && snapshot.manifest.new?(table)
        end
        view = view_of(generation, snapshot, Native::Remote::ANY_EPOCH)
        State.new(snapshot, generation, view, nil, @one_server, true)
      end
    end
    private_constant :Store
  end
end
