# frozen_string_literal: true

require "optparse"

class BloomFilter
  module CLI
    # An error that is already worded for the user.
    class Failure < StandardError
      CAUSES = [Error, SystemCallError, IOError, ArgumentError, NoMemoryError, OptionParser::ParseError].freeze
      FULL_ADVICE = "pass --grow to add or uniq, or make it with a larger --capacity"

      class << self
        # Words the block's errors as being about the file called +name+.
        def about(name)
          yield
        rescue Errno::EPIPE
          raise
        rescue *CAUSES => e
          raise Failure, "#{name}: #{describe(e).delete_prefix("#{name}: ".b)}"
        end

        def describe(error) = one_line(cause_of(error))

        # With no control characters from a file name.
        def one_line(text) = text.b.gsub(/[\x00-\x1f\x7f]/n) { |byte| byte.dump[1..-2] }

        private

        def cause_of(error)
          case error
          when SystemCallError then SystemCallError.new(error.errno).message
          when FullError then "#{error.message[/\A[^;]*/]}; #{FULL_ADVICE}"
          when OptionParser::ParseError then "#{error.reason}: #{error.args.join(" ")}"
          else error.message
          end
        end
      end
    end
  end
end
