# frozen_string_literal: true

require "redis"

# A real client that passes each command through a hook, and sends a pipeline's commands one by one.
# It notes a use by another thread, and ends a loop that sends commands without bound.
module FaultyRedis
  MOST_COMMANDS = 10_000
  # A search for shards is hundreds of reads that are all alike, so only this many in a row are steps.
  LONGEST_RUN = 8

  class Runaway < StandardError; end

  Pipeline = Struct.new(:commands) do
    def call(*command) = commands << command
  end

  # The hook gets the number of a step, its command, and a callable that sends it.
  def self.connect(**options, &hook) = Redis.new(timeout: 20, **options).extend(self).tap { _1.watch(&hook) }

  attr_reader :steps, :shared

  def watch(&hook)
    @hook = hook
    @user = Thread.current
    @sent = @steps = @run = 0
  end

  def call(*command)
    @shared = true unless Thread.current == @user
    raise Runaway, "#{MOST_COMMANDS} commands, and no end" if (@sent += 1) > MOST_COMMANDS

    deliver = -> { super(*command) }
    @run = command[1] == @last ? @run + 1 : 1
    @last = command[1]
    @hook && @run <= LONGEST_RUN ? @hook.call(@steps += 1, command, deliver) : deliver.call
  end

  def pipelined = Pipeline.new([]).tap { yield _1 }.commands.map { |command| call(*command) }
end
