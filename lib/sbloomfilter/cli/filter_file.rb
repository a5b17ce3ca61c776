# frozen_string_literal: true

require_relative "failure"

class BloomFilter
  module CLI
    # A filter file that the user named. Its errors carry that name.
    class FilterFile
      attr_reader :path

      def initialize(path, force: false)
        # In "build - < words" the dash is a slip, and a file of that name would be a nuisance.
        raise Failure, "a filter must be a file, not -" if path == "-"

        @path = path
        @force = force
      end

      def about(&) = Failure.about(path, &)

      def load = about { BloomFilter.load(path) }

      def save(filter) = about { filter.save(path) }

      def update(&block) = about { BloomFilter.update(path, &block) }

      # Writes the block's filter unless the file exists.
      def create
        about do
          yield.save(path, replace: false) unless File.exist?(path)
        rescue Errno::EEXIST
          nil
        end
      end

      # Writes the block's filter if that has all the keys in the file, which no one can add to meanwhile.
      def replace(advice)
        return save(yield) if @force
        return about { yield.save(path, replace: File.exist?(path)) } unless File.size?(path)

        update do |old|
          yield.tap do |filter|
            next if old.empty? || (old.compatible?(filter) && old.subset?(filter)) || old == filter

            raise Error, "refusing to overwrite it, as its keys would be lost (#{advice}); --force overwrites it"
          end
        end
      end

      def merge_into(union)
        filter = load
        about { union.merge(filter) }
        filter.close
      end

      # Fails before any work is done, rather than overwrite a file that may be someone's data.
      def check_replaceable
        about do
          raise Errno::EISDIR if File.directory?(File.realdirpath(path))

          BloomFilter.open(path, readonly: true, verify: false).close if File.size?(path)
        rescue IncompatibleError
          # It is a filter of a kind that cannot be mapped.
          nil
        rescue FormatError => e
          raise Error, "refusing to overwrite it (#{e.message.b.delete_prefix("#{path}: ".b)})"
        end
      end
    end
  end
end
