# frozen_string_literal: true

require_relative "redis_trial"

# A process that runs one operation on a trial's filter, and meets a fault at one of its commands.
class RedisVictim
  include Helpers
  include Processes

  FAULTS = %i[fail_before fail_after arrive_late interrupt kill pause fork].freeze

  class Interrupted < StandardError; end

  # +won+ is what the operation returned or salvaged, and +forked+ is what a child won. +late+ is a
  # command that was sent twice, whose first copy is still on its way.
  Report = Struct.new(:won, :forked, :error, :late, :met_fault, :steps, :shared_client, keyword_init: true)

  # Returns once the victim has ended, or has stopped at the fault.
  def initialize(trial, action, fault, point)
    @trial = trial
    @fault = fault
    @point = point
    IO.pipe do |stopping, stopper|
      @stopper = stopper
      @child = in_child { suffer(action).tap { stopper.close } }
      stopper.close
      stopping.read(1) ? await_stop : @report = @child.call
    end
  end

  # Wakes it first, if it is paused.
  def report = @report ||= Process.kill(:CONT, @child.pid) && @child.call

  private

  def await_stop
    Process.wait(@child.pid, Process::WUNTRACED)
    return unless @fault == :kill

    Process.kill(:KILL, @child.pid)
    outcome(&@child)
    @report = Report.new(error: "killed", met_fault: true)
  end

  def suffer(action)
    @client = @trial.connect { |step, command, deliver| step == @point ? inject(command, deliver) : deliver.call }
    result = outcome { action.call(@trial, @client) }
    Report.new(**ending(result), forked: outcome { @forked&.call }, late: @late, met_fault: @met_fault,
                                 steps: @client.steps, shared_client: @client.shared)
  end

  def ending(result)
    return { won: (result if result.is_a?(Array)) } unless result.is_a?(Exception)

    { won: (result.new_keys if result.respond_to?(:new_keys)), error: "#{result.class}: #{result.message}" }
  end

  def inject(command, deliver)
    @met_fault = true
    case @fault
    when :fail_before then raise Redis::ConnectionError, "injected"
    when :fail_after then raise_after(deliver, Redis::TimeoutError)
    when :interrupt then raise_after(deliver, Interrupted)
    when :arrive_late then @late = command
    when :fork then @forked = Thread.new { in_child { add_through_inherited_client } }.value
    else stop
    end
    deliver.call
  end

  def raise_after(deliver, error)
    outcome(&deliver)
    raise error, "injected"
  end

  def add_through_inherited_client = @trial.populate(@client.tap(&:watch)).add_new(RedisTrial::RACED)

  # The signal may take a moment to arrive.
  def stop
    @stopper.write(".")
    Process.kill(:STOP, Process.pid)
    sleep 0.001
  end
end
