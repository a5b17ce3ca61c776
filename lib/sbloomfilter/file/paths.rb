# frozen_string_literal: true

require_relative "../base/errors"

class BloomFilter
  # The paths that users give for filters' files.
  module Paths
    module_function

    # An IO is a stream, though a File has a path too and a Pathname can read and write.
    def stream?(object, method)
      object.respond_to?(method) && (object.respond_to?(:to_io) || !object.respond_to?(:to_path))
    end

    # Puts the path into the errors that speak of the file.
    def naming(path)
      yield
    rescue FormatError, IncompatibleError, IOError => e
      raise e.exception("#{File.path(path)}: #{e.message}"), cause: nil
    rescue SystemCallError => e
      raise SystemCallError.new(File.path(path), e.errno), cause: nil
    end

    # Where a new file has to go to be found at +path+, through any symbolic links.
    def resolve(path)
      target = File.realdirpath(path)
      type = type_of(target)
      raise Errno::EISDIR, target if type == "directory"
      # A rename would remove a device or a pipe, such as /dev/null.
      raise ArgumentError, "#{File.path(path)}: not a regular file" unless [nil, "file"].include?(type)
      raise IOError, "#{File.path(path)}: this thread is updating or filling the file" if deadlock?(target)

      target
    end

    def type_of(target)
      File.ftype(target)
    rescue Errno::ENOENT
      nil
    end

    # Notes that this fiber has locked a file, so that nothing on its thread waits for that in vain.
    def holding(target)
      lock = [target, Fiber.current]
      held << lock
      yield
    ensure
      held.delete(lock)
    end

    def held = Thread.current.then { _1.thread_variable_get(:bloom_files) || _1.thread_variable_set(:bloom_files, []) }

    # Whether to wait for +target+ would keep its holder from running. Only a scheduler runs
    # another fiber of this thread meanwhile.
    def deadlock?(target)
      holders = held.filter_map { |file, fiber| fiber if file == target }
      holders.any? && (holders.include?(Fiber.current) || !Fiber.current_scheduler || in_trap?)
    end

    # Ruby refuses to lock a Mutex in a signal handler.
    def in_trap?
      Mutex.new.synchronize { false }
    rescue ThreadError
      true
    end
  end
  private_constant :Paths
end
