# frozen_string_literal: true

require_relative "store"

class BloomFilter
  class Redis
    # Takes some keys to their answers, through any growth, change of period or rebuild.
    #
    # The core says what to send, and takes the replies. If a job stops at any point, each key is
    # added whole or not at all, and every key that has an answer is added.
    class Job
      Remote = Native::Remote
      ADDING = [Remote::ADD, Remote::ADD_IF_NEW].freeze
      NO_TOKEN = ""

      # The answers so far.
      attr_reader :batch

      def initialize(store, action, keys)
        @store = store
        @action = action
        @keys = keys
        @batch = Remote::Batch.new(action, keys.size)
        @timed = true
        @bad_key = nil
      end

      # Returns the batch. A bad key raises once the keys before it have their answers.
      # With +salvage+, an interrupt waits for the answers of the writes that are under way.
      def run(salvage: false)
        @salvage = salvage
        state = @store.state
        state = attempt(state) while state
        @bad_key ? raise(@bad_key) : @batch
      ensure
        @batch.finish
      end

      private

      # Returns the state under which to go on, or nil when every key has its answer.
      def attempt(state)
        return add_to_both(state) if state.mirror && ADDING.include?(@action)

        setback = pass(state.view, Remote::ONLY)
        recover(setback, state) if setback
      rescue StandardError => e
        e.message.start_with?("CROSSSLOT") && @store.keep_slots_apart ? @store.state : raise
      end

      # The root has told the time since the job began, so the job need not ask again.
      def recover(...)
        @timed = false
        @store.recover(...)
      end

      def add_to_both(state)
        setback = pass(state.view, Remote::TRIAL)
        whole = mirror_and_add(state)
        return recover(setback, state) if setback

        @store.state unless whole
      end

      # Whatever cuts this short, the keys that are in the successor have to get their answers.
      def mirror_and_add(state)
        done = [mirror(state), add_to_old(state)]
        done.all?
      ensure
        if_possible { add_to_old(state) } if @salvage && !done
      end

      # Tells whether every key reached the successor while it was one.
      def mirror(state)
        id = state.manifest.successor.id
        while (setback = pass(state.mirror, Remote::MIRROR_NEW) || pass(state.mirror, Remote::MIRROR_REST))
          state = recover(setback, state, :successor)
          return false unless state.manifest.successor&.id == id
        end
        true
      end

      # Tells whether the keys that reached the successor have their answers.
      def add_to_old(first)
        state = first
        view = state.view
        while (setback = pass(view, Remote::LAST))
          raise too_late if retired?(first, state) && retired?(first, @store.refresh)

          state = recover(setback, state)
          view = old_view(first, state) or return false
        end
        true
      end

      def retired?(first, state) = state.manifest.retired&.id == first.side.id

      # There is none if the rebuild was given up, and then the keys can start again.
      def old_view(first, state)
        manifest = state.manifest
        id = first.manifest.successor.id
        return state.view if manifest.successor&.id == id

        raise overtaken unless manifest.current.id == first.side.id || retired?(first, state)

        @store.view_of(manifest.retired, state.reading) if manifest.current.id == id
      end

      def pass(view, stage)
        start(view, stage)
        @store.connection.with_line { |line| @action == Remote::COUNT ? read(line) : write(line) while @batch.go_on }
        @batch.setback
      end

      def start(view, stage)
        @batch.start(view, @keys, stage, @timed)
      rescue StandardError => e
        @bad_key = e
        @keys = @keys.first(@batch.size)
      end

      def read(line) = exchange(line, @batch.commands(NO_TOKEN, Script::SHAS_FOR_KEYS, line.prefix))

      def write(line)
        sent, late = Tokens.with_one do |token|
          exchange_despite_interrupts(line, @batch.commands(token, Script::SHAS_FOR_KEYS, line.prefix))
        end
        sent.each { |command| command.last.clear if command.last.bytesize > Layout::CELLS_AT }
        raise too_late if late
      end

      # A whole shard's memory goes back at once, which spares the GC many runs.
      def exchange(line, commands)
        line.each_reply(commands) do |reply, index|
          @batch.take(index, reply)
          reply.clear if reply.bytesize > Layout::CELLS_AT
        end
      end

      # The keys may be added though the replies were never read, and then the receipts have the
      # answers. An interrupt may be any exception, or none that can be rescued.
      def exchange_despite_interrupts(line, commands)
        settled = exchange(line, commands)
      ensure
        if_possible { exchange(line, commands) } if @salvage && !settled
      end

      def if_possible
        yield
      rescue StandardError
        # The interrupt is what the caller has to hear of.
        nil
      end

      def overtaken = Error.new("an add was paused for a whole rebuild, so nothing can tell whether its keys were new")

      def too_late
        Error.new("a write to Redis took over #{Tokens::RECEIPT_SECONDS} seconds, and the client may have sent " \
                  "it again, so nothing can tell whether the keys were there before it")
      end
    end
    private_constant :Job
  end
end
