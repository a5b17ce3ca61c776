# frozen_string_literal: true

require_relative "progress"

class BloomFilter
  module CLI
    # What build --static does.
    module StaticFile
      module_function

      def build(file, input, options)
        raise Failure, "--static takes no --capacity, as the filter is made for its lines" if options[:capacity]

        keywords = { **options.making, threads: options[:threads] }
        # No input at all is what a failed command before ours leaves in a pipe.
        unless write(file, input, keywords)
          return file.replace("the input has no lines") do
                   Static.build([], **keywords)
                 end
        end

        input.stats[:repeated] = keyed(input) - file.read(verify: false, &:size)
      end

      # False, with nothing written, if the input has no key.
      def write(file, input, keywords)
        file.about do
          StaticBuild.run(Static, file.path, **keywords) do |build|
            input.each { |lines| add(build, lines, file) }
            return false if keyed(input).zero?

            $stderr.tty? ? Progress.show(file.path, build) { build.solve } : build.solve
          end
        end
        true
      end

      def add(build, lines, file)
        build.add(lines)
      rescue SystemCallError => e
        e.message.b.end_with?(" - #{file.path}".b) ? file.about { raise e } : raise
      end

      def keyed(input) = input.stats.values_at(:read, :keyless, :skipped).reduce(:-)
    end
  end
end
