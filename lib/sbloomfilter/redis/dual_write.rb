# frozen_string_literal: true

require_relative "store"

class BloomFilter
  class Redis
    # Adds a job's keys to both filters of a rebuild, after their trial. Each key gets one winner,
    # however many rebuilds end meanwhile, and a counting replacement counts each winner once.
    class DualWrite
      Remote = Native::Remote
      CORRECTIONS = [Remote::COUNT_WINNERS, Remote::UNCOUNT_LOSERS].freeze
      CLAIMS_PER_CALL = 256

      def initialize(job, store, state)
        @job = job
        @store = store
        @first = state
        @old = state.generation
        @replacement = state.manifest.replacement
        @started_at = RequestIds.now
      end

      # A key is left without an answer if the rebuild ends before it reaches the replacement, or is
      # given up. With +salvage+, those that reached it get their answers whatever cuts this short.
      def run(only_if_new:, salvage:)
        mirror
        decided = decide.then { true }
        CORRECTIONS.each { correct_count(_1) } if only_if_new && @replacement.config.to_h[:kind] == :counting
      ensure
        Clients.attempt { decide } if salvage && !decided
      end

      private

      def mirror
        state = @first
        while (reason = @job.pass(state.replacement_view, Remote::MIRROR_NEW) ||
                        @job.pass(state.replacement_view, Remote::MIRROR_REST))
          state = @job.recover(reason, state, role: :replacement)
          return unless replacement?(state.manifest.replacement)
        end
      end

      def decide
        state = @first
        while (reason = @job.pass(old_view(state), Remote::LAST))
          break if replacement?(state.manifest.current)

          state = @job.recover(reason, state)
          next if old_view(state)
          return if old?(state.manifest.current) || old?(state.manifest.retired)

          raise overtaken if state.manifest.abandoned.to_i > @first.manifest.epoch

          break
        end
        claim
      end

      # There is none once the rebuild has been given up, or the next one has ended.
      def old_view(state)
        manifest = state.manifest
        return state.view if replacement?(manifest.replacement)

        @store.view_of(manifest.retired, state.snapshot) if replacement?(manifest.current)
      end

      def claim
        shards = @store.shards
        results = @job.batch.claims.each_slice(CLAIMS_PER_CALL).flat_map do |claims|
          shards.run(Script::CLAIM, [shards.claims], /\A[01]{#{claims.size}}\z/) { [@replacement.id, *claims] }[0].chars
        end
        raise overtaken if results.any? && RequestIds.now - @started_at > RequestIds::IDEMPOTENCY_SECONDS

        @job.batch.decide(results.map { _1 == "1" })
      end

      # The counts are in the replacement's one table, which may answer by now, or be gone.
      def correct_count(phase)
        state = @first
        while @job.batch.waits_for?(phase)
          in_use = state.manifest.generations.except(:retired).values
          generation = in_use.find { _1.tables == @replacement.tables } or return
          reason = @job.pass(@store.view_of(generation, state.snapshot), phase)
          state = @job.recover(reason, state) if reason
        end
      end

      def replacement?(generation) = generation&.id == @replacement.id

      def old?(generation) = generation&.id == @old.id

      def overtaken = Error.new("an add was paused across rebuilds, so nothing can tell whether its keys were new")
    end
    private_constant :DualWrite
  end
end
