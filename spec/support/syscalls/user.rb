# frozen_string_literal: true

module Syscalls
  # What a process does with the filter, through the public API. Each step notes in the ledger what it promises.
  class User
    # Headers, and the pages that dropped tables share with their neighbours.
    OVERHEAD = 12 * Call::PAGE
    FEW = 10

    def self.orderly?(error)
      [SystemCallError, IOError, NoMemoryError, BloomFilter::Error].any? { error.is_a?(_1) }
    end

    attr_reader :plan, :path, :ledger, :filter

    def initialize(plan, path, ledger)
      @plan = plan
      @path = path
      @ledger = ledger
      @handles = []
    end

    def prepare = take(plan.operation.from)

    def perform = instance_exec(&plan.operation.perform)

    def open = @filter = handle

    def handle(**options)
      opened = File.exist?(path) ? BloomFilter.open(path, **clock, **options) : plan.kind.open(path, **keywords)
      ledger.note(:opened)
      @handles << opened
      opened
    end

    def add(count = FEW, to: filter) = adding(count) { to.add_all(_1) }

    def fill(to: filter) = add(to.capacity / 3, to:)

    # A counting filter, or one that was made from m and k, cannot grow.
    def grow
      return add if filter.is_a?(BloomFilter::Counting) || filter.capacity.nil?

      filter.on_full = :grow unless filter.is_a?(BloomFilter::Scalable)
      (0..).find do |round|
        before = filter.bytesize
        add(filter.capacity * (round + 1) / 3)
        filter.bytesize > before
      end
    end

    def delete
      *kept, keys = ledger.state.held
      ledger.note(:keep_only, kept)
      keys.each { filter.delete(_1) }
    end

    def clear = keeping_only([]) { filter.clear }

    def merge(count) = adding(count) { filter.merge(in_memory.merge(_1)) }

    def wait(windows) = ledger.note(:wait, (Ledger::WINDOW * windows).to_i)

    # The block stands for a scan of a database, which has each key before the filter does.
    def rebuild
      capacity = ledger.state.batches.sum { _1.keys.size } + plan.keywords.fetch(:capacity)
      room = [BloomFilter, BloomFilter::Expiring].include?(plan.kind) ? { on_full: :grow } : {}
      adding(FEW) do
        filter.rebuild(capacity:, **room) do |fresh|
          ledger.state.batches.each { fresh.add_all(_1.keys) }
          yield if block_given?
        end
      end
    end

    def flush(handle = filter) = flushing { handle.flush }

    def close
      @handles.each { |handle| flushing { handle.close } }.clear
      @filter = nil
    end

    def save(to = path)
      ranges = ledger.state.held
      copy = in_memory.merge(*ranges, [])
      adding(FEW) { |keys| keeping_only([*ranges, keys]) { copy.merge(keys).save(to) } }
      flushing { nil } if to == path
    end

    def update
      keys = adding(FEW) { |added| BloomFilter.update(path, **clock) { _1.merge(added) } }
      ledger.note(:flushed, [keys])
    end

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

    def check_space
      hidden = Dir.children(File.dirname(path)) - [File.basename(path), *Trial::BYSTANDERS]
      raise Fault, "#{hidden.join(" and ")} is left" if hidden.any?
      return unless File.exist?(path)

      needed = BloomFilter.open(path, readonly: true, **clock, &:bytesize)
      taken = File.stat(path).blocks * 512
      raise Fault, "a filter of #{needed} bytes takes #{taken} of the disk" if taken > needed + OVERHEAD
    end

    def check_writer
      open
      check
      close
    end

    # Takes every lock that there is.
    def go_on
      open unless filter
      check_keys
      add
      grow
      flush
      check_keys
      rebuild if filter.capacity
      add
      check_keys
      close
    end

    def visit
      open unless filter
      add
      flush
      grow
      close
    end

    def add_and_query
      open unless filter
      add
      check_keys
    end

    def add_and_query_if_open = filter && add_and_query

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

    def take(steps) = steps.each { public_send(*_1) }

    def clock = plan.kind == BloomFilter::Expiring ? { clock: -> { ledger.state.now } } : {}

    def keywords
      return plan.keywords.merge(clock) unless plan.operation.populated

      keys = -(plan.keywords.fetch(:capacity) / 2)...0
      ledger.note(:stored, keys)
      plan.keywords.merge(clock, populate: ->(fresh) { fresh.add_all(keys) })
    end

    def outcome(handle)
      handle.include?(0)
    rescue IOError, BloomFilter::MissingError => e
      e
    end

    def in_memory = plan.kind.new(**plan.keywords, **clock)

    def adding(count)
      keys = ledger.new_keys(count)
      ledger.note(:adding, keys)
      yield keys
      ledger.note(:added, keys)
      keys
    end

    def flushing
      ranges = ledger.state.held
      yield
      ledger.note(:flushed, ranges)
    end

    # What others add during the block may be lost too.
    def keeping_only(ranges)
      ledger.note(:keep_only, ranges)
      yield
    ensure
      ledger.note(:keep_only, ranges)
    end

    def sync(*paths) = paths.each { File.open(_1, &:fsync) }
  end
end
