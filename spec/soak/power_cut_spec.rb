# frozen_string_literal: true

require_relative "../support/soak"
require_relative "../support/syscalls/trial"

# To try many cuts of one operation:
#   SOAK=20 rspec -Ilib spec/soak/power_cut_spec.rb -e "cut in growth"
# In a report, "123:4 as before call 56" is about page 4 of the file with inode 123.
RSpec.describe "A power cut", skip: Syscalls::Seccomp.obstacle do
  include Syscalls::Sampling

  # Checks +count+ of the images that a cut can leave at the syncs that the block has kept, or after the block.
  def cut_power(plan, count, random)
    Syscalls::Trial.run(plan) do |trial|
      trial.disk = Syscalls::Disk.new(trial)
      trial.prepare
      yield trial
      trial.kill_all
      trial.disk.observe
      images = trial.disk.cut.flat_map { _1.images(random) }.uniq(&:identity)
      Syscalls::Fault.gather(images.sample(count, random:)) { check(_1, plan) }
    end
  end

  def check(image, plan)
    Syscalls::Trial.run(plan) do |trial|
      image.write(trial.folder)
      trial.ledger.append(image.cut.ledger)
      trial.ledger.note(:power_cut)
      %i[check_readers check_writer go_on check_loaded].each { trial.other.call(_1) }
    end
  end

  # The block cuts the operation short at a call, and returns the process that then adds and flushes.
  def cut_power_after(operation, only:)
    each_step(operation, only:) do |plan, step, random|
      cut_power(plan, 2, random) do |trial|
        trial.other.call(:open) if !operation.alone && random.rand < 0.7
        call = trial.hold(step) or next
        writer = yield trial, call, random
        trial.disk.cuts.clear
        %i[add_and_query flush].each { writer.call(_1) }
      end
    end
  end

  shared_examples "an operation that is safe" do |operation|
    it "in #{operation.name} loses nothing that was flushed" do
      each_seed do |random|
        cut_power(operation.plan(random.seed), soaking? ? 40 : 8, random) do |trial|
          trial.disk.cuts.clear
          trial.perform
        end
      end
    end

    it "after a kill in #{operation.name} loses nothing that was flushed" do
      cut_power_after(operation, only: :itself) do |trial|
        trial.kill
        trial.other
      end
    end

    it "after a failed call in #{operation.name} loses nothing that was flushed" do
      cut_power_after(operation, only: -> { _1.errors.any? }) do |trial, call, random|
        trial.fail_call(call, random)
        %i[reload_if_missing recover].each { trial.subject.call(_1) }
        [trial.subject, trial.other].sample(random:)
      end
    end
  end

  Syscalls.operations.each { include_examples "an operation that is safe", _1 }
end
