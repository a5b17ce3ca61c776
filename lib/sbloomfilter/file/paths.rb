# frozen_string_literal: true

require_relative "../base/errors"
require_relative "../base/reentry"

class BloomFilter
  # The paths that users give for filters' files.
  module Paths
    module_function

    # An IO is a stream, though a File has a path too and a Pathname can read and write.
    def stream?(object, method)
      object.respond_to?(method) && (object.respond_to?(:to_io) || !object.respond_to?(:to_path))
    end

    # Puts the path into the errors that speak of the file.
    def naming(path)
      yield
    rescue FormatError, IncompatibleError, IOError => e
      raise e.exception("#{File.path(path)}: #{e.message}"), cause: nil
    rescue SystemCallError => e
      raise SystemCallError.new(File.path(path), e.errno), cause: nil
    end

    # Where a new file has to go to be found at +path+, through any symbolic links.
    def resolve(path)
      target = File.realdirpath(path)
      type = type_of(target)
      raise Errno::EISDIR, target if type == "directory"
      # A rename would remove a device or a pipe, such as /dev/null.
      raise ArgumentError, "#{File.path(path)}: not a regular file" unless [nil, "file"].include?(type)
      raise IOError, "#{File.path(path)}: this thread is updating or filling the file" if Reentry.deadlock?(target)

      target
    end

    def type_of(target)
      File.ftype(target)
    rescue Errno::ENOENT
      nil
    end
  end
  private_constant :Paths
end
