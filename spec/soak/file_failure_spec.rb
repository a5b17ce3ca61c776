# frozen_string_literal: true

require_relative "../support/soak"
require_relative "../support/syscalls/trial"

# To try every call of one operation in one way:
#   SOAK=20 rspec -Ilib spec/soak/file_failure_spec.rb -e "growth when the process is killed"
RSpec.describe "A file in", skip: Syscalls::Seccomp.obstacle do
  include Syscalls::Sampling

  # How long a process that may be held up is waited for. A busy machine only makes the case another one.
  let(:moment) { 0.02 }

  # Yields a trial that has reached a step, the call that waits there, and a Random.
  def at_each_step(operation, forks: false, **choice)
    each_step(operation, **choice) do |plan, step, random|
      Syscalls::Trial.run(plan) do |trial|
        trial.child if forks
        trial.prepare
        trial.other.call(:open) if !operation.alone && random.rand < 0.6
        call = trial.hold(step)
        yield trial, call, random if call
      end
    end
  end

  # One of the processes takes every lock while the others are idle, and then they all follow it.
  def go_on(trial, workers, random)
    workers.sample(random:).call(:go_on)
    workers.each { _1.call(:add_and_query) }.each { _1.call(:close) }
    check_next_writer(trial)
  end

  def check_next_writer(trial) = %i[check_readers check_writer check_space].each { trial.newcomer.call(_1) }

  def fail_call(trial, call, random, lasting:)
    trial.fail_call(call, random, lasting:)
    trial.newcomer.call(:check_space_after_failure) unless lasting || call.frees?
    %i[check_reserved check_readers].each { trial.newcomer.call(_1) }
    %i[reload_if_missing recover].each { trial.subject.call(_1) }
    check_next_writer(trial) if random.rand < 0.5
    go_on(trial, [trial.subject, trial.other], random)
  end

  # The fork comes later if the call holds the GVL, or if the gem makes it wait. Returns whether it came at the call.
  def fork_at(trial, call)
    trial.child.fork
    forked = trial.child.ready?(moment)
    trial.log << (forked ? "another thread forks" : "another thread waits to fork")
    trial.resume(call) unless forked
    trial.child.greet
    trial.child.call(:skip_syncs)
    forked
  end

  def finish_after_fork(trial, call)
    trial.resume(call) if fork_at(trial, call)
    trial.finish
  end

  shared_examples "an operation that is cut short" do |operation|
    it "when a call fails keeps its keys, and no space" do
      at_each_step(operation, only: -> { _1.errors.any? }) do |trial, call, random|
        fail_call(trial, call, random, lasting: false)
      end
    end

    it "when calls keep failing gives up, and keeps its keys" do
      at_each_step(operation, only: -> { _1.errors.any? }) do |trial, call, random|
        fail_call(trial, call, random, lasting: true)
      end
    end

    it "when the process is killed lets the next one get on" do
      at_each_step(operation) do |trial, _, random|
        trial.kill
        check_next_writer(trial) if random.rand < 0.6
        go_on(trial, [trial.other], random)
      end
    end

    it "when the process is paused can be used by another" do
      at_each_step(operation) do |trial, call, random|
        trial.log << "the subject is paused"
        trial.other.call(:use_if_open, !operation.migrates)
        trial.other.ask(:visit, operation.no_rebuild || random.rand < 0.5 ? :grow : :rebuild)
        trial.other.ready?(moment)
        trial.resume(call)
        trial.finish(may_fail: operation.refusable)
        trial.other.finish
        trial.newcomer.call(:check_readers)
        go_on(trial, [trial.subject, trial.other], random)
      end
    end

    it "when another thread forks can be used by the child" do
      at_each_step(operation, forks: true) do |trial, call, random|
        finish_after_fork(trial, call)
        trial.child.call(:recover)
        go_on(trial, [trial.subject, trial.child, trial.child, trial.other], random)
      end
    end

    it "when another thread forks a daemon leaves that one's files alone" do
      at_each_step(operation, forks: true) do |trial, call, random|
        finish_after_fork(trial, call)
        trial.child.call(:daemonize)
        trial.subject.call(:close) if random.rand < 0.5
        %i[recover go_on close].each do |step|
          trial.child.call(step, may_fail: true)
          trial.child.call(:check_own_files)
        end
        go_on(trial, [trial.subject, trial.other], random)
      end
    end

    it "when a forked child outlives its killed parent lets everyone get on" do
      at_each_step(operation, forks: true) do |trial, call, random|
        # A kill in the middle of an add may leave the count a few cells short.
        trial.finish unless fork_at(trial, call)
        trial.kill
        trial.child.call(:recover)
        go_on(trial, [trial.child, trial.other], random)
      end
    end
  end

  Syscalls.operations.each do |operation|
    describe(operation.name) { include_examples "an operation that is cut short", operation }
  end
end
