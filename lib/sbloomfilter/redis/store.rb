# frozen_string_literal: true

require_relative "root"

class BloomFilter
  class Redis
    # One filter as this client knows it, and the changes that keep it going.
    class Store
      # Milliseconds after which a silent rebuilder counts as dead.
      LEASE_TIMEOUT = 5000

      # One reading. +view+ is that of the +generation+ that answers. While that is being
      # rebuilt, there is a +replacement_view+ too. A +query_only+ state lasts for one call.
      State = Struct.new(:reading, :generation, :view, :replacement_view, :one_server, :query_only) do
        def manifest = reading.manifest
      end

      attr_reader :root, :connection

      # A reading from after the changes that are due, and false. If the server refuses to write
      # those for a +query+, a reading of the filter as it is, and true.
      def self.read(root, building = nil, query: false)
        [root.update { |reading| maintenance(reading, building) if reading.manifest }, false]
      rescue StandardError => e
        raise unless query && !building && Clients.refused?(e)

        [root.look.of_ready_filter, true]
      end

      # What has fallen due by the time of a reading: a dead rebuilder's end, and new periods.
      # The caller is not dead if it is +building+ the replacement itself.
      def self.maintenance(reading, building)
        generations = reading.manifest.generations.except(:retired)
        due = generations.transform_values { |generation| generation.at(reading.now) }
        replacement = generations[:replacement]
        due[:replacement] = nil if replacement && replacement.id != building && reading.now >= lease_end(reading)
        due unless due == generations
      end

      def self.lease_end(reading) = [reading.heartbeat, reading.manifest.replacement.since].max + LEASE_TIMEOUT

      # With a +lease+, it stands for that replacement, until it is closed.
      def initialize(root, reading, lease = nil, query_only: false)
        @root = root
        @connection = root.shards.connection
        @id = reading.manifest.id
        @lease = lease
        @building = lease&.id
        @one_server = !connection.cluster?
        keep(reading, query_only:)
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
        keep(root.update(known) { |reading| yield ours(reading), reading })
      end

      def refresh(query: false)
        reading, query_only = state && Store.read(root, @building, query:)
        keep(reading, query_only:)
      end

      # Changes the generation that answers, by what the block gives for its config. With +with_replacement+, a
      # replacement that is being filled changes with it.
      def migrate(with_replacement: false)
        update(refresh.reading) do |manifest, reading|
          change = ->(role) { yield(manifest[role].config)&.then { manifest[role].migrated(_1).at(reading.now) } }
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
        return fresh if reason == :expired || fresh.reading.text != state.reading.text
        return grow(state.manifest, role) if reason == :needs_room
        raise shards.missing if state.query_only

        repair(fresh.reading, query)
      end

      # A proxy can hide that it stands for a cluster.
      def keep_slots_apart
        @one_server = false
      end

      def view_of(generation, reading, epoch = generation.last_epoch || reading.manifest.epoch)
        ends = [Native::Remote.period_end(generation.config) * 1e3]
        ends << Store.lease_end(reading).to_f if reading.manifest.replacement && epoch != Native::Remote::ANY_EPOCH
        ordinals = generation.tables.map { |table| table && [table.ordinal, table.stamp(epoch)] }
        Native::Remote::View.new(generation.config, shards.escaped_name, ordinals, ends.min, @one_server)
      end

      def destroy
        raise Error, "a filter that is being filled cannot be destroyed; raise to give it up" if state && @building

        root.destroy { |manifest| manifest.id == @id }
      end

      private

      # Raises FullError if the config may not grow.
      def grow(full, role)
        grown = full[role].migrated(Native::Remote.grown(full[role].config))
        update { |manifest, _| { role => grown } if manifest.epoch == full.epoch }
      end

      def repair(reading, query)
        root.repair(reading) ? refresh(query:) : raise(shards.missing)
      rescue StandardError => e
        query && Clients.refused?(e) ? keep(reading, query_only: true) : raise
      end

      def ours(reading) = reading.manifest&.id == @id ? reading.manifest : raise(shards.missing)

      def role_in(manifest)
        return :current unless @building

        %i[replacement current].find { |role| manifest[role]&.id == @building } or
          raise Error, "the rebuild of the Redis filter #{shards.name.inspect} is over: it ended, or it was " \
                       "silent for #{LEASE_TIMEOUT / 1000} seconds and was given up; a slow block needs a " \
                       "second connection, which gets only the settings that the client was made with"
      end

      def keep(reading, query_only: false)
        manifest = ours(reading)
        generation = manifest[role_in(manifest)]
        return @state = query_only_state(reading, generation) if query_only

        replacement = manifest.replacement unless manifest.replacement.equal?(generation)
        views = [view_of(generation, reading), replacement && view_of(replacement, reading)]
        @state = State.new(reading, generation, *views, @one_server)
      end

      # No key is in a table before its change is committed. The others may be in any epoch.
      def query_only_state(reading, generation)
        generation = generation.at(reading.now).without { |table| reading.uncommitted? && reading.manifest.new?(table) }
        State.new(reading, generation, view_of(generation, reading, Native::Remote::ANY_EPOCH), nil, @one_server, true)
      end
    end
    private_constant :Store
  end
end
