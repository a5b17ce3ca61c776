# frozen_string_literal: true

require_relative "shards"

class BloomFilter
  class Redis
    # The key that holds a filter's manifest, and the one way to change a filter's tables.
    #
    # A change puts the next epoch's manifest there, brings every shard to that epoch, and marks the
    # manifest as settled. Clients use only settled manifests, and a shard refuses calls from another
    # epoch. So all calls of one epoch come before all calls of the next.
    #
    # Whoever finds a change unsettled finishes it, so no one waits for a client that has died. Each
    # step is safe to repeat, and does nothing if it comes late.
    class Root
      # A manifest as it was read at +now+. +text+ is what the root held, and +beat+ is when its
      # rebuilder was last alive.
      Reading = Struct.new(:manifest, :text, :now, :beat)

      # A replaced generation stays this many milliseconds, for adds that are on their way to it.
      RETIREMENT = 60_000

      attr_reader :shards

      def initialize(shards)
        @shards = shards
      end

      # The settled manifest, which is nil if there is no filter.
      def read
        loop do
          reading = look
          return reading if reading.manifest.nil? || reading.manifest.settled

          settle(reading.manifest, reading.text)
        end
      end

      # Makes the changes that the block gives for a reading, if any. The block is asked again if
      # another client is quicker. Returns a reading from afterwards.
      def update(reading = read)
        loop do
          changes = yield(reading) or return reading
          attempt = reading.manifest.changed(**changes)
          made = change(reading, attempt)
          reading = read
          return reading if made || reading.manifest&.nonce == attempt.nonce
        end
      end

      # Tells whether +attempt+ has taken the place of the reading's manifest.
      def change(reading, attempt)
        return false unless swap(reading.text, attempt)

        begin
          settle(attempt, attempt.text)
        rescue StandardError
          withdraw(attempt, reading.manifest) if attempt.only_adds_tables?
          raise
        end
        true
      end

      # Deletes the filter, if the block approves of its manifest.
      def destroy
        loop do
          reading = look
          return unless reading.manifest && yield(reading.manifest)
          return if change(reading, reading.manifest.changed(current: nil, successor: nil, retired: nil))
        end
      end

      def beat(id) = shards.run(Script::BEAT, [shards.root], Shards::NOTHING) { id }

      private

      def look
        root, = shards.look([shards.root])
        return Reading.new(nil, "", root.now) if root.missing?

        Shards.check_ours(root.head)
        return format1(root) if root.version == 1

        Reading.new(Manifest.parse(root.text), root.text, root.now, root.number_at(Layout::BEAT_AT))
      end

      # A creator of format 1 shows that it is alive by changing the header.
      def format1(root)
        @first_seen = root unless @first_seen&.text == root.text
        Reading.new(Manifest.from_format1(root.text, root.expires_at), root.text, root.now, @first_seen.now)
      end

      def swap(expected, manifest)
        text = manifest.settled && manifest.gone? ? "" : manifest.text
        if text.size > Layout::CELLS_AT - Layout::HEAD_SIZE && manifest.shares_root?
          raise Error, "the filter has too many tables; copy it to a new name with to_local and upload"
        end

        shards.run(Script::SWAP, [shards.root], Shards::FLAG) { [expected, text, manifest.expires_at.to_s] } == %w[1]
      end

      def settle(manifest, text)
        return unless draft(manifest, text) && fit(manifest)

        manifest.dropped.each { |table| shards.drop(table, manifest.expires_at) }
        swap(text, manifest.with(settled: true, dropped: []))
      end

      # Tells whether the change is still the present one. Only that shows that a shard in the way
      # is a stray, and that a missing one was never made.
      def draft(manifest, text)
        wanted = manifest.sides.values.flat_map(&:layout).select { |table, _| table.epoch == manifest.epoch }
        strays = {}
        until wanted.empty?
          strays = wanted.map { |table, bytes| shards.draft(table, bytes, strays) }.reduce(:merge)
          return false unless shards.look([shards.root]).first.text == text
          break if strays.empty?
        end
        true
      end

      # Tells whether the new tables are whole. An older one that is not raises when it is needed.
      def fit(manifest)
        manifest.sides.each_value.all? { |side| side.last_epoch&.<(manifest.epoch) || fit_side(manifest, side) }
      end

      def fit_side(manifest, side)
        expiry = [manifest.expires_at, (side.since + RETIREMENT if side.last_epoch)].compact.min
        side.tables.all? do |table|
          whole = shards.fit(table, manifest.epoch) { |key| key == shards.root ? manifest.expires_at : expiry }
          whole || table.epoch < manifest.epoch
        end
      end

      # Gives up tables that the server has no room for, so that the filter stays usable.
      def withdraw(attempt, before)
        back = attempt.changed(current: before&.current, successor: before&.successor)
        settle(back, back.text) if swap(attempt.text, back)
      rescue StandardError
        # This is as if the process had died, and the error that stopped the change says more.
        nil
      end
    end
    private_constant :Root
  end
end
