# frozen_string_literal: true

require_relative "draft"
require_relative "locks"

class BloomFilter
  # Puts whole files in place. Each block writes a draft, which takes the path only once it is
  # on the disk, so a failure at any point leaves the old file.
  module Disk
    module_function

    # Does nothing if the file exists, or if another process creates it first.
    def create(path)
      return if File.exist?(path)

      Draft.open(resolve(path)) do |draft|
        yield draft.file
        draft.publish_if_absent
      end
    end

    def replace(path)
      target = resolve(path)
      Draft.open(target) do |draft|
        yield draft.file
        draft.publish_if_absent || Locks.exclusively(target) { draft.publish }
      end
    end

    # Replaces an existing file, and keeps all other writers out while the block runs, so the
    # block can read the file first.
    def update(path)
      target = resolve(path)
      Locks.exclusively(target) do
        Draft.open(target) do |draft|
          yield draft.file
          draft.publish
        end
      end
    end

    # Puts the path in front of the errors that speak of a file's contents.
    def naming(path)
      yield
    rescue FormatError, IncompatibleError => e
      raise e.exception("#{File.path(path)}: #{e.message}"), cause: nil
    end

    def resolve(path)
      target = File.realdirpath(path)
      raise Errno::EISDIR, target if File.directory?(target)
      # A rename would remove a device or a pipe, such as /dev/null.
      raise ArgumentError, "#{File.path(path)}: not a regular file" if File.exist?(target) && !File.file?(target)

      target
    end
  end
  private_constant :Disk
end
