# frozen_string_literal: true

require_relative "../support/soak"
require_relative "../support/syscalls/trial"

# In a report, "123:4 as before call 56" is page 4 of the file with inode 123.
RSpec.describe "A power cut", skip: Syscalls::Seccomp.obstacle do
  # Checks +count+ of the images that a cut can leave from the moment at which the block returns its trial's cuts.
  def cut_power(plan, count, random)
    Syscalls::Trial.run(plan) do |trial|
      trial.disk = Syscalls::Disk.new(trial)
      trial.prepare
      yield trial
      trial.disk.observe
      images = trial.disk.cut.flat_map { _1.images(random) }.uniq(&:identity)
      Syscalls::Fault.gather(images.sample(count, random:)) { check(_1, plan) }
    end
  end

  def check(image, plan)
    Syscalls::Trial.run(plan) do |trial|
      image.write(trial.folder)
      File.binwrite(trial.ledger.path, image.cut.ledger)
      trial.ledger.note(:power_cut)
      %i[check_readers check_writer go_on check_loaded].each { trial.other.call(_1) }
    end
  end

  # The block cuts the operation short at a call that changes something. Then another process adds and flushes.
  def cut_power_after(operation, random)
    plan = operation.plan(random)
    steps = Syscalls::Trial.steps(plan).reject(&:read)
    Syscalls::Fault.gather(soaking? ? steps : steps.sample(2, random:)) do |step|
      cut_power(plan, soaking? ? 8 : 3, random) do |trial|
        trial.other.call(:open) if !operation.alone && random.rand < 0.7
        yield trial, trial.hold(step)
        trial.disk.cuts.clear
        %i[add_and_query flush].each { trial.other.call(_1) }
      end
    end
  end

  Syscalls.operations.each do |operation|
    it "in #{operation.name} loses nothing that was flushed" do
      each_seed do |random|
        cut_power(operation.plan(random), soaking? ? 150 : 15, random) do |trial|
          trial.disk.cuts.clear
          trial.perform
        end
      end
    end

    it "after a kill in #{operation.name} loses nothing that was flushed" do
      each_seed { |random| cut_power_after(operation, random) { |trial| trial.kill } }
    end
  end
end
