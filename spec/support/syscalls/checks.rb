# frozen_string_literal: true

module Syscalls
  # The steps of a User that tell whether a filter is whole, and still works.
  module Checks
    # Headers, and the pages that dropped tables share with their neighbours.
    OVERHEAD = 12 * Call::PAGE

    def check_keys(handle = filter)
      ranges = ledger.state.held
      lost = ranges.sum { handle.reject_included(_1).size }
      raise Fault, "#{lost} of #{ranges.sum(&:size)} keys are lost" if lost.positive?
    end

    def check(handle = filter)
      check_keys(handle)
      stats = handle.stats
      true_stats = BloomFilter.from_bytes(handle.to_bytes, **clock).stats
      name = stats.keys.find { stats[_1] != true_stats[_1] }
      raise Fault, "#{name} is #{stats[name]}, and #{true_stats[name]} in a copy" if name
    end

    def check_readers
      return unless ledger.state.file? || File.exist?(path)

      check_loaded
      BloomFilter.open(path, readonly: true, **clock) { check(_1) }
    end

    def check_loaded = check(BloomFilter.load(path, **clock))

    # A failed call takes no space. What it could not give back may wait for the next writer.
    def check_space_after_failure = check_space(ledger.state.space)

    def check_space(allowed = 0)
      hidden = Dir.children(File.dirname(path)) - [File.basename(path), *Trial::BYSTANDERS]
      raise Fault, "#{hidden.join(" and ")} is left" if hidden.any?
      return if taken <= allowed || taken <= needed + OVERHEAD

      raise Fault, "a filter of #{needed} bytes takes #{taken} of the disk"
    end

    # What was given back may be taken by others, and the filter could then no longer be used.
    def check_reserved
      return unless taken.positive? && taken < [needed, ledger.state.space].min

      raise Fault, "a filter of #{needed} bytes has only #{taken} of the disk left"
    end

    def check_writer
      open
      check
      close
    end

    # Takes every lock that there is.
    def go_on
      open unless filter
      check
      add
      grow
      flush
      check
      rebuild
      add
      check_keys
      close
    end

    def visit(change)
      open unless filter
      add
      flush
      public_send(change)
      close
    end

    def add_and_query
      open unless filter
      add
      check_keys
    end

    def use_if_open(adds) = filter && (adds ? add_and_query : check_keys)

    # After an operation that was cut short, a handle may be closed, or still have a file that was replaced.
    def recover
      @handles.reject! { outcome(_1).is_a?(IOError) }
      @handles.each(&:reload) if @replaced
      @filter = @handles.first
    end

    # After a failure of the disk, a handle may refuse calls until it is reloaded.
    def reload_if_missing = @handles.each { _1.reload if outcome(_1).is_a?(BloomFilter::MissingError) }

    def daemonize = @daemon = Daemon.new(File.dirname(path))

    def check_own_files = @daemon.check

    private

    def needed = BloomFilter.open(path, readonly: true, **clock, &:bytesize)

    def taken = File.exist?(path) ? File.stat(path).blocks * 512 : 0

    def outcome(handle)
      handle.include?(0)
    rescue IOError, BloomFilter::MissingError => e
      e
    end
  end
end
