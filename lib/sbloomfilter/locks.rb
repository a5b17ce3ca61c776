# frozen_string_literal: true

class BloomFilter
  # The locks on a filter's file. Adding a key takes none.
  #
  # Each process that has the file open for writing holds a shared lock. Replacing the file and
  # sealing it take the exclusive one. The system frees the locks of a process that dies.
  module Locks
    # Two processes that look for writers at the same moment can take each other for one.
    LOOKS = 8

    module_function

    # Yields the file under a shared lock, which lasts as long as any copy of its descriptor.
    def as_writer(path, &)
      locked(path, File::RDWR, ->(file) { file.flock(File::LOCK_SH) }, &)
    end

    # Waits for other exclusive holders, but raises if there is a writer, who may never leave.
    def exclusively(path)
      locked(path, File::RDONLY, method(:wait_for_exclusive)) { |file| then_unlock(file) { yield file } }
    end

    # Yields the file under the exclusive lock, unless anyone else holds a lock on it.
    def if_unused(path)
      File.open(path, File::RDWR) do |file|
        then_unlock(file) { yield file } if file.flock(File::LOCK_EX | File::LOCK_NB)
      end
    end

    # Starts again if the file was replaced while we waited for its lock.
    def locked(path, mode, lock)
      loop do
        File.open(path, mode) do |file|
          lock.call(file)
          return yield file if File.identical?(file, path)
        end
      end
    end

    def wait_for_exclusive(file)
      looks = 0
      until file.flock(File::LOCK_EX | File::LOCK_NB)
        looks = file.flock(File::LOCK_SH | File::LOCK_NB) ? looks + 1 : 0
        file.flock(File::LOCK_UN)
        raise IOError, "#{file.path}: the filter is open for writing; close it first" if looks == LOOKS

        sleep Random.new.rand(0.005)
      end
    end

    # A child that was forked meanwhile shares the lock, and would keep it after our close.
    def then_unlock(file)
      yield
    ensure
      file.flock(File::LOCK_UN)
    end
  end
  private_constant :Locks
end
