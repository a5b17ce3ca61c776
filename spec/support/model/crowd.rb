# frozen_string_literal: true

require "etc"

module Model
  # More workers than the processors can run, which are also paused at random moments. A pause lasts long enough for
  # the others to fill much of a small table, as only a rare one does on a real machine.
  class Crowd
    include Helpers
    include Processes

    SIZE = 3 * Etc.nprocessors

    # +chore+ is repeated in one more process for as long as the workers run.
    def initialize(random, chore: nil)
      @random = random
      @chore = chore
    end

    # Calls the block in each worker, with its number, and returns the values.
    def run
      gate, opener = IO.pipe
      workers = Array.new(SIZE) { |number| in_child { opener.close || (gate.read && yield(number)) } }
      opener.close
      IO.pipe do |done, finisher|
        children = [*workers, *([in_child { @chore.call until done.wait_readable(0) }] if @chore)]
        pause_until_done(workers, children)
        finisher.write(".")
        values(children).first(SIZE)
      end
    ensure
      gate.close
    end

    private

    def pause_until_done(workers, children)
      deadline = Soak.now + PATIENCE
      until workers.all? { _1.reader.wait_readable(0) } || Soak.now > deadline
        sleep @random.rand(0.0005)
        pause(children.sample(@random.rand(1..SIZE / 2), random: @random))
      end
    end

    def pause(children)
      children.each { Process.kill(:STOP, _1.pid) }
      sleep @random.rand(0.004)
    ensure
      children.each { Process.kill(:CONT, _1.pid) }
    end

    # Waits for every child before it raises the error of one.
    def values(children) = children.map { outcome(&_1) }.each { raise _1 if _1.is_a?(StandardError) }
  end
end
