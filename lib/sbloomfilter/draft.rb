# frozen_string_literal: true

class BloomFilter
  # A hidden file beside a target, which becomes the target once it is whole.
  #
  # Its writer keeps it locked. So an unlocked draft is what a killed process left, and the
  # next draft for that target takes its place.
  class Draft
    def self.open(target)
      draft = new(target)
      yield draft
    ensure
      draft&.close
    end

    attr_reader :file

    def initialize(target)
      @target = target
      @file = (0..).lazy.filter_map { |slot| claim(name_for(slot)) }.first
    end

    def publish
      take_on(File.stat(@target))
      file.fsync
      File.rename(file.path, @target)
      sync_directory
    end

    # Returns false if the target exists.
    def publish_if_absent
      file.fsync
      link_or_rename
      sync_directory
      true
    rescue Errno::EEXIST
      false
    end

    def close
      File.unlink(file.path) if File.identical?(file, file.path)
      # A child that was forked meanwhile shares the lock, and would keep it after our close.
      file.flock(File::LOCK_UN)
    ensure
      file.close
    end

    private

    def name_for(slot)
      directory, name = File.split(@target.b)
      File.join(directory, ".#{name[0, 200]}.#{slot}.tmp").force_encoding(@target.encoding)
    end

    def claim(name)
      remove_abandoned(name)
      # Until it has the old file's mode, a draft shows its contents to no one else.
      mode = File.exist?(@target) ? 0o600 : 0o666
      file = File.new(name, File::RDWR | File::CREAT | File::EXCL, mode, binmode: true)
      file.sync = true
      own?(file) ? file : file.close
    rescue Errno::EEXIST
      nil
    end

    def remove_abandoned(name)
      File.open(name, File::RDONLY | File::NOFOLLOW | File::NONBLOCK) { |file| File.unlink(name) if own?(file) }
    rescue SystemCallError
      # There is none, or it is another user's, and then the next name will do.
      nil
    end

    def own?(file) = file.flock(File::LOCK_EX | File::LOCK_NB) && File.identical?(file, file.path)

    def take_on(stat)
      [[nil, stat.gid], [stat.uid, nil]].each do |owner, group|
        file.chown(owner, group)
      rescue Errno::EPERM, Errno::EINVAL
        next # Only root may give a file away.
      end
      file.chmod(stat.mode)
    end

    def link_or_rename
      File.link(file.path, @target)
    rescue Errno::EPERM, Errno::EOPNOTSUPP
      # This file system has no hard links, and so no atomic way to create a whole file.
      raise Errno::EEXIST, @target if File.exist?(@target)

      File.rename(file.path, @target)
    end

    def sync_directory = File.open(File.dirname(@target), &:fsync)
  end
  private_constant :Draft
end
