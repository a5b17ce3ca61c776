# frozen_string_literal: true

require_relative "dual_write"

class BloomFilter
  class Redis
    # Takes some keys to their answers, through any growth, change of period or rebuild.
    #
    # The core says what to send, and takes the replies. If a job stops at any point, each key is
    # added whole or not at all, and every key that has an answer is added.
    class Job
      Remote = Native::Remote
      ADDING = [Native::ADD, Native::ADD_IF_NEW].freeze
      QUERIES = [Native::CONTAINS, Native::COUNT].freeze
      NO_REQUEST_ID = ""
      LARGE_STRING = 8192

      # The answers so far.
      attr_reader :batch

      def initialize(store, op, keys)
        @store = store
        @op = op
        @keys = keys
        @batch = Remote::Batch.new(op, keys.size)
        @query = QUERIES.include?(op)
        @timed = true
        @bad_key = nil
      end

      # Returns the batch. A bad key raises once the keys before it have their answers.
      # With +salvage+, an interrupt waits for the answers of the writes that are under way.
      def run(salvage: false)
        @salvage = salvage
        state = @store.usable_state(query: @query)
        state = attempt(state) while state
        @bad_key ? raise(@bad_key) : @batch
      ensure
        @batch.finish
      end

      # Runs one phase for the keys that wait for it. Returns what cut it short, if anything did.
      def pass(view, phase)
        start(view, phase)
        @store.connection.with_checkout { |checkout| @query ? read(checkout) : write(checkout) while @batch.go_on }
        @batch.retry_reason
      end

      # The root has told the time since the job began, so the job need not ask again.
      def recover(reason, state, **options)
        @timed = false
        @store.recover(reason, state, query: @query, **options)
      end

      private

      # Returns the state under which to go on, or nil when every key has its answer.
      def attempt(state)
        return add_to_both(state) if state.replacement_view && ADDING.include?(@op)

        reason = pass(state.view, Remote::ONLY)
        recover(reason, state) if reason
      rescue StandardError => e
        raise unless state.one_server && Clients.cross_slot?(e)

        @store.keep_slots_apart
        @store.refresh(query: @query)
      end

      def add_to_both(state)
        reason = pass(state.view, Remote::TRIAL)
        DualWrite.new(self, @store, state).run(only_if_new: @op == Native::ADD_IF_NEW, salvage: @salvage)
        return recover(reason, state) if reason

        @store.usable_state(query: false) if @batch.waits_for?(Remote::ONLY)
      end

      def start(view, phase)
        @batch.start(view, @keys, phase, @timed)
      rescue StandardError => e
        @bad_key = e
        @keys = @keys.first(@batch.size)
      end

      def read(checkout) = exchange(checkout, @batch.commands(NO_REQUEST_ID, Script::SHAS_FOR_KEYS, checkout.prefix))

      def write(checkout)
        sent, late = RequestIds.with_one do |request_id|
          exchange_despite_interrupts(checkout, @batch.commands(request_id, Script::SHAS_FOR_KEYS, checkout.prefix))
        end
        sent.each { |command| command.last.clear if command.last.bytesize > LARGE_STRING }
        raise too_late if late
      end

      # A whole shard's memory goes back at once, which spares the GC many runs.
      def exchange(checkout, commands)
        checkout.each_reply(commands) do |reply, index|
          @batch.take(index, reply)
          reply.clear if reply.bytesize > LARGE_STRING
        end
      end

      # The keys may be added though the replies were never read, and then the idempotency records have the
      # answers. An interrupt may be any exception, or none that can be rescued.
      def exchange_despite_interrupts(checkout, commands)
        answered = exchange(checkout, commands)
      ensure
        Clients.attempt { exchange(checkout, commands) } if @salvage && !answered
      end

      def too_late
        Error.new("a write to Redis took over #{RequestIds::IDEMPOTENCY_SECONDS} seconds, and the client may " \
                  "have sent it again, so nothing can tell whether the keys were there before it")
      end
    end
    private_constant :Job
  end
end
