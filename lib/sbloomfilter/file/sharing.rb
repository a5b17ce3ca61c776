# frozen_string_literal: true

require_relative "../filter/bloom_filter"
require_relative "paths"

class BloomFilter
  # One filter in a mapped file, for all the processes on a machine.
  module Sharing
    # The call that maps a file.
    module ClassMethods
      # Maps the filter at +path+. Every process that opens it, or inherits it by fork, sees the
      # others' keys at once.
      #
      # With +capacity:+, and the other keywords of +new+, it creates the file if that is missing.
      # Keywords that disagree with the file raise IncompatibleError. <tt>verify: false</tt> puts
      # the checksum off until the first change. With a block, it yields the filter, closes it, and
      # returns the block's value.
      def open(path, readonly: false, verify: true, **options)
        raise Error, "a #{self} cannot be shared; use save and load" unless self::KIND == :fixed

        filter = nil
        Sharing.map(File.path(path), readonly, verify, options) { filter = allocate }
        return filter.tap { filter = nil } unless block_given?

        yield filter
      ensure
        filter&.close
      end
    end

    def self.map(path, readonly, verify, options, &blank) # :nodoc:
      plan = Native::Plan.to_create(options)
      target = Paths.resolve(path) unless readonly
      Paths.naming(path) do
        Native.create_file(target, plan) if plan && target && !File.exist?(target)
        filter = Native.open_file(path, !readonly, verify, &blank)
        Native.plan(filter).check_agrees(Native::Plan.described_by(options))
        Native.verify(filter) if verify
      end
    end

    # Waits until all keys so far are on the disk, and returns self. Other processes see them
    # without this. It does nothing unless the filter is open for writing.
    def flush
      reporting_loss { Native.flush(self) }
      self
    end

    # Flushes and releases the filter. Any later use raises IOError. If the file was deleted or
    # replaced, the first call raises MissingError and leaves the filter open, to be saved elsewhere.
    def close
      Thread.handle_interrupt(Object => :never) { reporting_loss { Native.close(self) } }
    end

    # Whether +close+ has been called.
    def closed? = Native.closed?(self)

    private

    def reporting_loss
      yield
    rescue MissingError => e
      e.filter = self
      raise
    end
  end
end

BloomFilter.include(BloomFilter::Sharing).extend(BloomFilter::Sharing::ClassMethods)
