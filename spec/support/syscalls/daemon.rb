# frozen_string_literal: true

module Syscalls
  # A daemon closes the descriptors that it inherits, and the files that it opens then get their numbers. This does so
  # with those that lead into the filter's folder, as the specs need the others.
  class Daemon
    CONTENT = "a file of the daemon's own\n" * 1000

    def initialize(folder)
      numbers = Dir.children("/proc/self/fd").select { target(_1)&.start_with?(folder) }
      @paths = numbers.to_h { [_1, "#{File.dirname(folder)}/own-#{_1}"] }
      @paths.each do |number, path|
        File.write(path, CONTENT)
        File.open(path, "r+") { Seccomp.call(:dup3, _1.fileno, number.to_i, 0) }
      end
    end

    def check
      @paths.each do |number, path|
        raise Fault, "a file of the daemon's was changed" unless File.read(path) == CONTENT
        raise Fault, "a file of the daemon's was closed" unless target(number) == path
        raise Fault, "a file of the daemon's was locked" if File.read("/proc/self/fdinfo/#{number}").include?("lock:")
      end
    end

    private

    def target(number) = "/proc/self/fd/#{number}".then { File.readlink(_1) if File.symlink?(_1) }
  end
end
