# frozen_string_literal: true

module Syscalls
  # Chooses the steps at which an example cuts an operation short.
  module Sampling
    # Yields a plan, a step of it for which +only+ is true, and a Random. A quick run takes one step. A soak takes
    # every step of one seed after another, as far as its time goes.
    def each_step(operation, only: :itself)
      deadline = Soak.now + (Soak::SECONDS.to_f / RSpec.world.example_count)
      each_seed do |seeded|
        plan = operation.plan(seeded.seed)
        random = Random.new(seeded.seed + RSpec.current_example.full_description.sum)
        steps = shuffle(plan.steps.select(&only), random)
        Fault.gather(in_time(steps, deadline)) { yield plan, _1, random }
      end
    end

    private

    # Reads are most of the calls and differ the least, so they tend to come last.
    def shuffle(steps, random) = steps.sort_by { -(random.rand**(_1.read ? 20 : 1)) }

    def in_time(steps, deadline) = steps.lazy.take_while { _1.equal?(steps.first) || Soak.now < deadline }
  end
end
