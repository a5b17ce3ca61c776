# frozen_string_literal: true

require_relative "disk"

class BloomFilter
  # Filters to and from files, Strings and Marshal, all in one format.
  module Persistence
    # The calls that read a filter. On BloomFilter they return whichever kind was stored, and
    # on a subclass they return that subclass. +clock+ is for an expiring filter, whose own is
    # not stored. Damage of any sort raises FormatError.
    module ClassMethods
      # Reads a file that +save+ or +open+ wrote.
      def load(path, clock: nil)
        Disk.naming(path) do
          File.open(File.path(path), "rb") do |file|
            next from_bytes(file.read, clock:) if file.stat.pipe?

            Native.load_file(file) { |kind| Persistence.blank(self, kind, clock) }
          end
        end
      end

      # Reads a String that +to_bytes+ returned.
      def from_bytes(bytes, clock: nil)
        Persistence.parse(bytes) { |kind| Persistence.blank(self, kind, clock) }
      end
    end

    class << self
      def parse(bytes, &)
        chunks = [String.try_convert(bytes) || raise(TypeError, "expected a String, not #{bytes.class}")]
        Native.load_chunks(chunks.first.bytesize, -> { chunks.shift }, &)
      end

      # An object with no filter in it yet, for a +kind+ that was asked of +receiver+.
      def blank(receiver, kind, clock = nil)
        type = receiver.equal?(BloomFilter) ? classes.fetch(kind) : check_kind(receiver, kind)
        type.allocate.tap { |filter| filter.__send__(:use_clock, clock) if kind == :expiring }
      end

      def check_kind(type, kind)
        return type if kind_of_class(type) == kind

        raise IncompatibleError, "the stored filter is a #{classes[kind]}, not a #{type}"
      end

      def kind_of_class(type) = classes.key((type.ancestors & classes.values).first)

      # Appends the stored form to +out+, and returns the header to write over its start.
      def write(filter, out)
        plan = Native.plan(filter)
        out << plan.header
        Native.dump(filter, plan) { |bytes| out << bytes }
      end

      def write_file(filter, file)
        header = write(filter, file)
        file.rewind
        file.write(header)
      end

      private

      def classes = { fixed: BloomFilter, scalable: Scalable, counting: Counting, expiring: Expiring }
    end

    # Writes the filter to +path+, atomically and durably, and returns self. An existing file
    # keeps its mode, and a symbolic link is followed. Raises IOError if the file is open for writing.
    def save(path)
      Disk.replace(path) { |file| Persistence.write_file(self, file) }
      self
    end

    # A binary String with the bytes that +save+ would write.
    def to_bytes
      bytes = String.new(capacity: bytesize + 8192)
      header = Persistence.write(self, bytes)
      bytes[0, header.bytesize] = header
      bytes
    end

    private

    def marshal_dump
      names = instance_variables - %i[@bloom_clock]
      [to_bytes, names.to_h { |name| [name, instance_variable_get(name)] }]
    end

    def marshal_load((bytes, variables))
      Persistence.parse(bytes) do |kind|
        Persistence.check_kind(self.class, kind)
        self
      end
      variables.each { |name, value| instance_variable_set(name, value) }
    end
  end
end
