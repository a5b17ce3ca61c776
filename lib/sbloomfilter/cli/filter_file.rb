# frozen_string_literal: true

class BloomFilter
  module CLI
    # A filter file that the user named. Its errors carry that name.
    class FilterFile
      attr_reader :path

      def initialize(path)
        # In "build - < words" the dash is a slip, and a file of that name would be a nuisance.
        raise Failure, "a filter must be a file, not -" if path == "-"

        @path = path
      end

      def about(&) = Failure.about(path, &)

      def load = about { BloomFilter.load(path) }

      def save(filter) = about { filter.save(path) }

      # Writes the block's filter unless the file exists.
      def create = about { Disk.create(path) { |file| Persistence.write_file(yield, file) } }

      # Writes the block's filter. Until then, no other process can change the file.
      def update = about { Disk.update(path) { |file| Persistence.write_file(yield, file) } }

      def update_or_save(&) = File.exist?(path) ? update(&) : save(yield)

      def merge_into(union)
        filter = load
        about { union.merge(filter) }
        filter.close
      end

      # Fails before any work is done, rather than overwrite a file that may be someone's data.
      def check_replaceable
        about do
          target = Disk.resolve(path)
          File.open(target, "rb") { |file| Native.file_plan(file) } if File.size?(target)
        rescue FormatError => e
          raise Error, "refusing to overwrite it (#{e.message})"
        end
      end
    end
  end
end
