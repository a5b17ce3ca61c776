# frozen_string_literal: true

require_relative "../filter/bloom_filter"
require_relative "file_opening"

class BloomFilter
  # One filter in a mapped file, for all the processes on a machine.
  module Sharing
    # The call that maps a file.
    module ClassMethods
      # Maps the filter at +path+. Every process that opens it, or inherits it by fork, sees the
      # others' keys at once.
      #
      # With the keywords of +new+, it creates the file if that is missing, and +populate:+ fills it
      # first. A stored filter must have at least their capacity and error rate, or else it is rebuilt
      # by +populate:+, or refused. <tt>verify: false</tt> puts the checksum off until the first
      # change or copy. With a block, it yields the filter, closes it, and returns the block's value.
      def open(path, readonly: false, verify: true, clock: nil, **options)
        filter = nil
        request = Request.new(self, options, any_kind: equal?(BloomFilter))
        FileOpening.new(File.path(path), request, readonly:, verify:) do |kind|
          filter = StoredKind.blank(self, kind, clock)
        end.call
        return filter.tap { filter = nil } unless block_given?

        yield filter
      ensure
        filter&.close
      end
    end

    # The absolute path of the file that it maps, or nil for a filter in memory.
    def path = Native.path(self)&.force_encoding("filesystem")

    # Waits until all keys so far are on the disk, and returns self. Other processes see them
    # without this. It does nothing unless the filter is open for writing.
    def flush
      reporting_loss { Native.flush(self) }
      self
    end

    # Moves to the file that is now at the path, if that is another one, and returns whether it did.
    # Other threads can go on using the filter.
    def reload(&) = Arguments.no_block(&) || Native.reload(self)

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
