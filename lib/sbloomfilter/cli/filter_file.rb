# frozen_string_literal: true

require_relative "failure"

class BloomFilter
  module CLI
    # A filter file that the user named. Its errors carry that name.
    class FilterFile
      MERGE_ADVICE = "build each with the same options and a --capacity for all their lines, or add the lines to one"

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

      def exist? = File.exist?(path)

      # Yields the filter that every process shares. A pipe cannot be mapped.
      def read(verify: true, &block)
        File.pipe?(path) ? yield(load) : about { BloomFilter.open(path, readonly: true, verify:, &block) }
      end

      def share(&block)
        about do
          raise Error, "No such file or directory; make it first, with sbloomfilter build" unless exist?

          BloomFilter.open(path, &block)
        end
      end

      def refuse_static(filter)
        return unless filter.is_a?(Static)

        raise Failure, "#{path}: a static filter cannot change or be merged; build it again, or leave out --static"
      end

      def refuse_option(name, stored, given)
        has = stored.nil? ? "no #{name}" : "#{name} #{stored}, not #{given}"
        raise Failure, "#{path}: the stored filter has #{has}; leave out --#{name.to_s.tr("_", "-")}, or use a new file"
      end

      # Makes the file, unless another run has just made it.
      def create(kind, **keywords)
        about do
          kind.open(path, **keywords).close
        rescue IncompatibleError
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
        filter = load.tap { refuse_static(_1) }
        about do
          union.merge(filter)
        rescue FullError
          raise Error, "the union would be too full for its error rate; #{MERGE_ADVICE}"
        rescue Error => e
          raise Error, "#{e.message}; #{MERGE_ADVICE}"
        end
        filter.close
      end

      # Fails before any work is done, rather than overwrite a file that may be someone's data.
      def check_replaceable
        about do
          raise Errno::EISDIR if File.directory?(File.realdirpath(path))

          BloomFilter.open(path, readonly: true, verify: false).close if File.size?(path)
        rescue FormatError => e
          raise Error, "refusing to overwrite it (#{e.message.b.delete_prefix("#{path}: ".b)})"
        end
      end

      private

      def update(&block) = about { BloomFilter.update(path, &block) }
    end
  end
end
