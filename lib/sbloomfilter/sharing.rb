# frozen_string_literal: true

require_relative "disk"

class BloomFilter
  # One filter in a mapped file, for all the processes on a machine.
  module Sharing
    # The call that maps a file.
    module ClassMethods
      # Maps the filter at +path+. Every process that opens it, or inherits it by fork, sees the
      # others' keys at once.
      #
      # With +capacity:+, and the other keywords of +new+, it creates the file if that is missing.
      # Keywords that disagree with the file raise IncompatibleError. <tt>verify: false</tt> skips
      # the checksum of the bits. With a block, it yields the filter, closes it, and returns the
      # block's value.
      def open(path, readonly: false, verify: true, **options)
        filter = Sharing.map(self, File.path(path), readonly, verify, options)
        return filter unless block_given?

        begin
          yield filter
        ensure
          filter.close
        end
      end
    end

    class << self
      def map(type, path, readonly, verify, options)
        raise Error, "a #{type} cannot be shared; use save and load" unless Persistence.kind_of_class(type) == :fixed

        plan = Native::Plan.to_create(options)
        Disk.create(path) { |file| Native.create_file(file, plan) } if plan && !readonly
        Disk.naming(path) do
          next File.open(path, "rb") { |file| attach(type, file, nil, verify, options) } if readonly

          # A mapping keeps its descriptor's lock alive, so the lock has a descriptor of its own.
          Locks.as_writer(path) { |lock| File.open(path, "r+b") { |file| attach(type, file, lock, verify, options) } }
        end
      end

      # The last writer to leave stores the checksum.
      def seal(path, inode)
        Locks.if_unused(path) { |file| Native.seal_file(file) if file.stat.ino == inode }
      rescue Errno::ENOENT, Errno::EACCES
        # The file was moved or locked away. It stays valid without its seal.
        nil
      end

      private

      def attach(type, file, lock, verify, options)
        Native.file_plan(file).check_agrees(Native::Plan.described_by(options))
        Native.verify_file(file) if verify
        Native.map_file(file, lock) { type.allocate }
      end
    end

    # Waits until all keys so far are on the disk, and returns self. Other processes see them
    # without this. It does nothing unless the filter is open for writing.
    def flush
      descriptor = Native.writer_descriptor(self)
      IO.open(descriptor, &:fsync) if descriptor
      self
    end

    # Flushes and releases the filter. Any later use raises IOError.
    def close
      return if closed?

      begin
        flush
      ensure
        written_file = Native.close(self)
      end
      Sharing.seal(*written_file) if written_file
      nil
    end

    # Whether +close+ has been called.
    def closed? = Native.closed?(self)
  end
end
