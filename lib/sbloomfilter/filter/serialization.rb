# frozen_string_literal: true

require_relative "stored_kind"

class BloomFilter
  # Filters to and from Strings, Marshal, JSON and YAML, all by way of one format.
  module Serialization
    # The call that reads a filter from a String.
    module ClassMethods
      # Reads a String that +to_bytes+ returned. On BloomFilter it returns whichever kind was stored,
      # and on a subclass it returns that subclass. +clock+ is for an expiring filter, whose own is
      # not stored. Damage of any sort raises FormatError.
      def from_bytes(bytes, clock: nil, &block)
        Arguments.no_block(&block)
        Serialization.parse(bytes) { |kind| StoredKind.blank(self, kind, clock) }
      end
    end

    def self.parse(bytes, &) # :nodoc:
      chunks = [String.try_convert(bytes) || raise(TypeError, "expected a String, not #{bytes.class}")]
      Native.load_chunks(chunks.first.bytesize, ->(_) { chunks.shift }, &)
    end

    # A binary String with the bytes that +save+ would write.
    def to_bytes
      bytes = String.new(capacity: bytesize + 256)
      header = Native.dump(self, bytes)
      bytes[0, header.bytesize] = header
      bytes
    end

    # One Base64 String of +to_bytes+, which BloomFilter::Coder.load reads.
    def as_json(_options = nil) = [portable_bytes].pack("m0")

    # That String as JSON.
    def to_json(_state = nil) = %("#{as_json}")

    # Called by YAML to write the filter.
    def encode_with(coder)
      bytes, variables = marshal_dump
      coder["bytes"] = [bytes].pack("m0")
      variables.each { |name, value| coder[name.to_s] = value }
    end

    # Called by YAML to read the filter.
    def init_with(coder)
      text = coder["bytes"] or raise FormatError, "the YAML has no bytes of a filter in it"
      marshal_load([text.unpack1("m"), coder.map.except("bytes")])
    end

    private

    # For the forms that have no way to take a clock when they are read.
    def portable_bytes = to_bytes.tap { Native.check_needs_no_clock(self) }

    def keep_header(bytes)
      @bloom_header = bytes.byteslice(0, bytes.bytesize - bytesize)
    end

    # A header differs by the time and the format version. The kept one has the checksum of the old cells.
    def bytes_as_loaded
      bytes = portable_bytes
      return bytes if @bloom_header.nil? || bytes.start_with?(@bloom_header)

      as_loaded = @bloom_header + (bytes.byteslice(@bloom_header.bytesize..) || "")
      interchangeable?(BloomFilter.from_bytes(as_loaded)) ? as_loaded : bytes
    rescue FormatError
      bytes
    end

    def marshal_dump
      names = instance_variables - %i[@bloom_clock @bloom_header]
      [portable_bytes, names.to_h { |name| [name, instance_variable_get(name)] }]
    end

    def marshal_load((bytes, variables))
      Serialization.parse(bytes) { |kind| tap { StoredKind.check(self.class, kind) } }
      variables.each { |name, value| instance_variable_set(name, value) }
    end
  end
end
