# frozen_string_literal: true

require_relative "../golden"
require_relative "seccomp"
require_relative "call"
require_relative "daemon"
require_relative "disk"
require_relative "fault"
require_relative "ledger"
require_relative "sampling"
require_relative "user"
require_relative "worker"
require_relative "operations"

module Syscalls
  # One run of an operation, in a folder of its own, by a traced process: the subject.
  class Trial
    BYSTANDERS = %w[seen.bloom.old .seen.bloom.swp .other.bloom.0.tmp].freeze

    attr_reader :plan, :folder, :ledger, :steps, :log
    attr_accessor :disk

    def self.run(plan)
      Dir.mktmpdir("trial") do |root|
        trial = new(plan, File.realpath(root))
        yield(trial).tap { trial.check_surroundings }
      rescue Fault => e
        raise Fault, "#{e.message}\n#{trial}", cause: nil
      ensure
        trial&.stop
      end
    end

    def initialize(plan, root)
      @plan = plan
      @folder = FileUtils.mkdir("#{root}/folder").first
      @ledger = Ledger.new("#{root}/ledger")
      @errors = FileUtils.touch("#{root}/errors").first
      @workers = []
      @steps = []
      @log = []
      @signal, @signaller = IO.pipe
      BYSTANDERS.each { File.write("#{folder}/#{_1}", _1) }
    end

    def subject = @subject ||= start("the subject")

    def other = @other ||= start_beside("the other")

    # A process that has nothing open between its checks.
    def newcomer = @newcomer ||= start_beside("a newcomer")

    # The child that a second thread of the subject will fork. Ask for it before `prepare`.
    def child = @child ||= subject.future_child.tap { @workers << _1 }

    # Brings the subject to the start of the operation.
    def prepare
      trace(subject) { @performing ? decide(_1) : resume(_1) }
      subject.call(:prepare)
      log << "#{plan.operation.name} starts"
    end

    # Starts the operation, and returns the call at +step+, which waits for an answer. Returns nil if there was none.
    def hold(step)
      @target = step
      @performing = true
      subject.ask(:perform)
      raise Fault, "the subject hangs" unless IO.select([@signal, subject], nil, nil, Processes::PATIENCE)

      @held
    end

    def resume(call)
      disk&.sync(call) if call.sync?
      call.resume
    end

    # Fails the call after part of its work, and waits for the operation to end. With +lasting+, its later
    # calls of that name fail too.
    def fail_call(call, random, lasting: false)
      error = call.errors.sample(random:)
      call.do_part
      log << "it fails with #{error}#{", as do later ones" if lasting}"
      @failing = [call.name, error] if lasting
      call.fail_with(error)
      finish(may_fail: true)
    end

    def kill
      subject.kill
      log << "the subject is killed"
    end

    def finish(**options)
      subject.finish(**options)
      @performing = false
      log << "#{plan.operation.name} has ended"
    end

    def perform = hold(nil).then { finish }

    def check_surroundings
      touched = BYSTANDERS.reject { File.exist?("#{folder}/#{_1}") && File.read("#{folder}/#{_1}") == _1 }
      raise Fault, "#{touched.join(" and ")} was touched" if touched.any?
      raise Fault, "a process wrote to its standard error" unless File.empty?(@errors)
    end

    # The calls so far. Of the reads, which are many, only one that was held is shown.
    def to_s
      shown = log.each_with_index.reject { |entry, _| entry.is_a?(Call) && entry.read? && !entry.equal?(@held) }
      lines = shown.first(300).map { |entry, index| "#{index.to_s.rjust(5)} #{entry}" }
      [plan, *lines, *File.readlines(@errors, chomp: true).first(10)].join("\n")
    end

    def kill_all = @workers.each(&:kill)

    def stop
      kill_all
      [@signal, @signaller, ledger, *disk].each(&:close)
    end

    private

    def start(name) = Worker.start(name, User.new(plan, "#{folder}/seen.bloom", ledger), @errors).tap { @workers << _1 }

    # It is traced only if the disk must see its calls.
    def start_beside(name)
      start(name).tap { |worker| disk ? trace(worker) { resume(_1) } : worker.call(:skip_syncs) }
    end

    # A write to the ledger is one more moment at which to look at the files.
    def trace(worker)
      worker.trace do |call|
        watched = call.paths.any? { _1.start_with?(folder) }
        disk&.observe if watched || (call.name == :write && call.paths == [ledger.path])
        next call.resume unless watched

        log << call
        yield call
      end
    end

    # A lock and an unlock have one name. They are counted apart, so that a step fails in the same ways in every run.
    def count(call)
      nth = steps.count { _1.name == call.name && _1.errors == call.errors } + 1
      Step.new(call.name, nth, call.read?, call.errors).tap { steps << _1 }
    end

    def decide(call)
      step = count(call)
      return call.fail_with(@failing.last) if @failing&.first == call.name && call.errors.any?
      return resume(call) unless step == @target

      @held = call
      @signaller.write(".")
    end
  end
end
