# frozen_string_literal: true

require_relative "root"

class BloomFilter
  class Redis
    # One filter as this client knows it, and the changes that keep it going.
    class Store
      # Milliseconds after which a silent rebuilder counts as dead.
      PATIENCE = 5000

      # One reading. +view+ is that of +side+, the generation that answers. While that is being
      # rebuilt, +mirror+ is the view of the successor.
      State = Struct.new(:reading, :side, :view, :mirror) do
        def manifest = reading.manifest
      end

      attr_reader :root, :connection

      # What has fallen due by the time of a reading: a dead rebuilder's end, and new periods.
      # The caller is not dead if it is +building+ the successor itself.
      def self.upkeep(reading, building = nil)
        sides = reading.manifest.sides.except(:retired)
        successor = sides[:successor]
        return { successor: nil } if successor && successor.id != building && reading.now >= lease_end(reading)

        advanced = sides.transform_values { |side| side.at(reading.now) }
        advanced unless advanced == sides
      end

      def self.lease_end(reading) = [reading.beat, reading.manifest.successor.since].max + PATIENCE

      # With +building+, it stands for that successor, until it is closed.
      def initialize(root, reading, building = nil)
        @root = root
        @connection = root.shards.connection
        @id = reading.manifest.id
        @building = building
        @one_server = !connection.cluster?
        keep(reading)
      end

      def shards = root.shards

      def state = @closed ? raise(IOError, "closed filter") : @state

      # As it was at the last call.
      def plan = @state.side.plan

      def close
        @closed = true
      end

      # Makes the changes that the block gives for a manifest, and returns the new state.
      def update
        state && keep(root.update { |reading| yield ours(reading), reading })
      end

      def refresh = update { |_, reading| Store.upkeep(reading, @building) }

      # Changes the generation that answers, by what the block gives for its plan. With +lasting+, a
      # successor that is being filled changes with it.
      def reshape(lasting: false)
        refresh
        update do |manifest, reading|
          change = ->(role) { yield(manifest[role].plan)&.then { manifest[role].reshaped(_1).at(reading.now) } }
          role = role_in(manifest)
          side = change.call(role)
          { successor: (change.call(:successor) if lasting && manifest.successor), role => side }.compact if side
        end
      end

      # Deals with what cut a pass short under +state+, and returns the state to go on with.
      def recover(setback, state, role = role_in(state.manifest))
        raise shards.damaged if setback == :damaged

        fresh = refresh
        return fresh if setback == :late || fresh.manifest.epoch != state.manifest.epoch
        raise shards.missing if setback == :stale

        grow(state.manifest, role)
      end

      # Tells whether that is news. A proxy can hide that it stands for a cluster.
      def keep_slots_apart
        return false unless @one_server

        @one_server = false
        keep(state.reading)
      end

      def view_of(side, reading)
        epoch = side.last_epoch || reading.manifest.epoch
        ends = [Native::Remote.period_end(side.plan) * 1e3]
        ends << Store.lease_end(reading).to_f if reading.manifest.successor
        places = side.tables.map { |table| [table.place, table.stamp(epoch)] }
        Native::Remote::View.new(side.plan, shards.escaped_name, places, ends.min, @one_server)
      end

      def destroy
        raise Error, "a filter that is being filled cannot be destroyed; raise to give it up" if state && @building

        root.destroy { |manifest| manifest.id == @id }
      end

      private

      # Raises FullError if the plan may not grow.
      def grow(full, role)
        grown = full[role].reshaped(Native::Remote.grown(full[role].plan))
        update { |manifest, _| { role => grown } if manifest.epoch == full.epoch }
      end

      def ours(reading) = reading.manifest&.id == @id ? reading.manifest : raise(shards.missing)

      def role_in(manifest)
        return :current unless @building

        %i[successor current].find { |role| manifest[role]&.id == @building } or
          raise Error, "the rebuild of the Redis filter #{shards.name.inspect} is over: it ended, or it was " \
                       "silent for #{PATIENCE / 1000} seconds and was given up"
      end

      def keep(reading)
        manifest = ours(reading)
        side = manifest[role_in(manifest)]
        successor = manifest.successor unless manifest.successor.equal?(side)
        @state = State.new(reading, side, view_of(side, reading), successor && view_of(successor, reading))
      end
    end
    private_constant :Store
  end
end
