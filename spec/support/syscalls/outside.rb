# frozen_string_literal: true

module Syscalls
  # The steps of a User that do something to the file from outside the API.
  module Outside
    def copy_golden(name)
      FileUtils.cp(Golden.path(name), path)
      sync(path, File.dirname(path))
      ledger.note(:stored, Golden::KEYS.min_by(100, &:size))
      flushing { nil }
    end

    # Ships another file with the same keys, as mv does.
    def replace
      save("#{path}.new")
      File.rename("#{path}.new", path)
      sync(File.dirname(path))
      @replaced = true
    end

    # Takes the steps in a process that then ends without closing anything.
    def abandon(*steps)
      writer = fork do
        take(steps)
        exit!(0)
      ensure
        exit!(1)
      end
      Process.wait(writer)
      raise Fault, "the writer failed" unless Process.last_status.success?
    end

    # Drops every handle without closing it. The gem may seal the file on a thread of its own.
    def collect
      @handles.clear
      @filter = nil
      GC.start
      sleep 0.02
    end

    private

    def sync(*paths) = paths.each { File.open(_1, &:fsync) }
  end
end
