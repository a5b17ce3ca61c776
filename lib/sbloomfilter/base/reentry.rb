# frozen_string_literal: true

class BloomFilter
  # Tracks what each thread holds while a user's block runs, so that the block cannot wait for it.
  module Reentry
    module_function

    # +resource+ is any value that names a file or a rebuild.
    def holding(resource)
      entry = [resource, Fiber.current]
      held << entry
      yield
    ensure
      held.delete(entry)
    end

    # Whether to wait for +resource+ would keep its holder from running. Only a scheduler runs
    # another fiber of this thread meanwhile.
    def deadlock?(resource)
      holders = held.filter_map { |other, fiber| fiber if other == resource }
      holders.any? && (holders.include?(Fiber.current) || !Fiber.current_scheduler || in_trap?)
    end

    def held = Thread.current.then { _1.thread_variable_get(:bloom_held) || _1.thread_variable_set(:bloom_held, []) }

    # Ruby refuses to lock a Mutex in a signal handler.
    def in_trap?
      Mutex.new.synchronize { false }
    rescue ThreadError
      true
    end
  end
  private_constant :Reentry
end
