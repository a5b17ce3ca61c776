# frozen_string_literal: true

require "fcntl"

module Syscalls
  # A system call of another process, which has not run yet and waits for an answer.
  class Call
    # What each call's first arguments are: a descriptor, a path, a mapped address, a number, or something else.
    SIGNATURES = {
      "d" => %i[fsync fdatasync close fstat fstatfs fchmod fchown getdents64],
      "dn" => %i[ftruncate flock fcntl],
      "dnnn" => %i[fallocate sync_file_range],
      "d_n" => %i[read write],
      "d_nn" => %i[pread64 pwrite64],
      "dnn" => %i[lseek],
      "p" => %i[open stat lstat statfs readlink unlink],
      "pp" => %i[link rename],
      "dp" => %i[openat newfstatat statx readlinkat unlinkat],
      "dpdp" => %i[linkat renameat renameat2],
      "_n_ndn" => %i[mmap],
      "an" => %i[munmap],
      "ann" => %i[msync madvise mremap]
    }.flat_map { |signature, names| names.product([signature.chars]) }.to_h.freeze

    SYNCS = %i[fsync fdatasync msync].freeze
    READS = /stat|read|lseek|getdents/
    ERRORS = {
      /open/ => [Errno::EMFILE, Errno::EIO],
      /map|madvise/ => [Errno::ENOMEM],
      /write|fallocate|truncate|sync|\Alink|rename/ => [Errno::ENOSPC, Errno::EIO],
      // => [Errno::EIO]
    }.freeze
    PAGE = 4096
    NEGATIVE = 1 << 31
    PUNCH_HOLE = 2
    SET_LOCK = [6, 7, 37, 38].freeze
    MS_SYNC = 4
    SEND = 0xc018_2101
    CONTINUE = 1

    Mapping = Struct.new(:offset, :inode, :path)

    # The name, and the paths and numbers among the arguments.
    attr_reader :name, :paths, :numbers

    def initialize(listener, notification)
      @listener = listener
      @id, @thread, number, *@arguments = notification.unpack("QLx4lx12q6")
      @name = Seccomp.name_of(number)
      @numbers = arguments("n")
      @paths = find_paths.compact
    end

    def read? = READS.match?(name)

    def sync? = SYNCS.include?(name) && (name != :msync || numbers.last.anybits?(MS_SYNC))

    # How it can plausibly fail. A close, an unmapping or an unlock cannot.
    def errors
      return lock? ? [Errno::ENOLCK] : [] if %i[flock fcntl close munmap].include?(name)

      ERRORS.find { |pattern, _| pattern.match?(name) }.last
    end

    # Whether it is the way to give disk space back.
    def frees? = name.start_with?("unlink") || (name == :fallocate && numbers.first.anybits?(PUNCH_HOLE))

    def inode = name == :msync ? mapping.inode : File.stat(descriptor).ino

    # The offsets in the file that a sync covers.
    def range = name == :msync ? mapping.offset...(mapping.offset + numbers.first) : (0..)

    # A path to the file that the call's descriptor has open.
    def descriptor(number = arguments("d").first) = "/proc/#{@thread}/fd/#{number}"

    # The disk is only modelled, so a real sync would be time lost.
    def resume = sync? ? answer(0, 0) : answer(0, CONTINUE)

    def fail_with(error) = answer(-error::Errno, 0)

    # Does about half of the work of a write or an allocation, in whole pages, as a disk that fills up does.
    def do_part
      return unless %i[fallocate pwrite64].include?(name)

      offset, part = first_half
      return unless part.positive?

      File.open(descriptor, "r+b") do |file|
        next file.pwrite(memory(@arguments[1], part), offset) if name == :pwrite64

        Seccomp.call(:fallocate, file.fileno, numbers.first, offset, part)
      end
    rescue Errno::EOPNOTSUPP
      nil # The real call would have done nothing either.
    end

    def to_s = "#{name}(#{[*paths.map { File.basename(_1) }, *numbers].join(", ")})"

    private

    def arguments(type) = SIGNATURES.fetch(name).zip(@arguments).filter_map { |kind, value| value if kind == type }

    def first_half
      length, offset = name == :fallocate ? numbers.last(2).reverse : numbers
      [offset, ((offset + (length / 2)) / PAGE * PAGE) - offset]
    end

    def lock?
      return !numbers.first.anybits?(File::LOCK_UN) if name == :flock

      name == :fcntl && SET_LOCK.include?(numbers.first) && memory(@arguments[2], 2).unpack1("s") != Fcntl::F_UNLCK
    end

    def find_paths
      return [mapping&.path] if arguments("a").any?

      opened = arguments("d").map { |number| target(descriptor(number)) if number.nobits?(NEGATIVE) }
      return opened if arguments("p").empty?

      arguments("p").zip(opened).map { |address, folder| path_at(address, folder) }
    end

    def path_at(address, folder)
      return folder if address.zero?

      path = File.absolute_path(memory(address, PAGE).unpack1("Z*"), folder)
      path.match?(%r{\A/proc/.*/fd/\d+\z}) ? target(descriptor(File.basename(path))) : path
    end

    def target(link)
      File.readlink(link)
    rescue Errno::ENOENT
      nil
    end

    def memory(address, length) = File.open("/proc/#{@thread}/mem", "rb") { _1.pread(length, address) }

    def mapping
      address = @arguments.first
      @mapping ||= File.foreach("/proc/#{@thread}/maps", chomp: true) do |line|
        span, _, offset, _, inode, path = line.split(" ", 6)
        first, last = span.split("-").map(&:hex)
        break Mapping.new(offset.hex + address - first, inode.to_i, path) if (first...last).cover?(address)
      end
    end

    def answer(error, flags)
      @listener.ioctl(SEND, [@id, 0, error, flags].pack("QqlL"))
    rescue Errno::ENOENT
      nil # The caller is dead, or a signal made it start the call again.
    end
  end
end
