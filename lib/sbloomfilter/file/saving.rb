# frozen_string_literal: true

require_relative "../filter/bloom_filter"
require_relative "paths"

class BloomFilter
  # Whole filters to and from files and streams.
  module Saving
    # The calls that read a file.
    module ClassMethods
      # Reads a file that +save+ or +open+ wrote, or one filter from an IO. The rest is as for
      # +from_bytes+.
      def load(source, clock: nil, &block)
        Arguments.no_block(&block)
        return Saving.read_stream(source) { |kind| StoredKind.blank(self, kind, clock) } if Paths.stream?(source, :read)

        Paths.naming(source) do
          next from_bytes(File.binread(File.path(source)), clock:) if File.pipe?(source)

          Native.load_file(File.path(source)) { |kind| StoredKind.blank(self, kind, clock) }
        end
      end

      # Loads the filter at +path+, yields it, and saves it, while other saves and updates of that
      # file wait. If the block returns another filter, that one is saved. Returns the saved filter.
      def update(path, clock: nil)
        target = Paths.resolve(path)
        Reentry.holding(target) do
          Native.update(target) do
            filter = load(path, clock:)
            yield(filter).then { |result| result.is_a?(BloomFilter) ? result : filter }
          end
        end
      end
    end

    def self.read_stream(io, &) # :nodoc:
      io.binmode if io.respond_to?(:binmode)
      started = false
      source = lambda do |wanted|
        chunk = io.read(wanted).then { |bytes| bytes unless bytes&.empty? }
        (started ||= chunk) or raise FormatError, "truncated filter: the stream is at its end; rewind it first"
        chunk
      end
      Native.load_chunks(nil, source, &)
    end

    # Writes the filter to an IO, or to a path, and returns self. A path gets a whole new file,
    # atomically and durably, which keeps the old one's mode. It raises IOError if that file is open
    # for writing, and with <tt>replace: false</tt>, Errno::EEXIST if there is one at all.
    def save(target, replace: true, &block)
      Arguments.no_block(&block)
      return write_stream(target) if Paths.stream?(target, :write)

      path = Paths.resolve(target)
      Paths.naming(target) { Native.save(self, path, replace) }
      self
    end

    private

    # A stream cannot go back to its header, so the checksum has to be known first.
    def write_stream(io)
      bytes = to_bytes
      io.binmode if io.respond_to?(:binmode)
      io.write(bytes)
      io.flush if io.respond_to?(:flush)
      self
    end
  end
end

BloomFilter.include(BloomFilter::Saving).extend(BloomFilter::Saving::ClassMethods)
