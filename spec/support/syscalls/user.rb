# frozen_string_literal: true

require_relative "checks"
require_relative "outside"

module Syscalls
  # What a process does with the filter, through the public API. Each step notes in the ledger what it promises.
  class User
    include Checks
    include Outside

    FEW = 10

    attr_reader :plan, :path, :ledger, :filter

    def initialize(plan, path, ledger)
      @plan = plan
      @path = path
      @ledger = ledger
      @handles = []
    end

    def prepare
      take(plan.operation.from)
      ledger.note(:reserved, taken)
    end

    def perform = instance_exec(&plan.operation.perform)

    def open = @filter = open_handle

    def open_handle
      opened = File.exist?(path) ? BloomFilter.open(path, **clock) : plan.kind.open(path, **keywords)
      ledger.note(:opened)
      @handles << opened
      opened
    end

    def add(count = FEW, handle: filter) = adding(count) { handle.add_all(_1) }

    # The input's path starts like the folder's, so its calls are steps too.
    def add_lines
      input = "#{File.dirname(path)}-input"
      adding(filter.capacity / 3) do |keys|
        File.write(input, keys.to_a.join("\n"))
        filter.add_lines(input)
      end
    end

    def fill = add(filter.capacity / 3)

    # A counting filter cannot grow.
    def grow
      return add if filter.is_a?(BloomFilter::Counting)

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
      adding(FEW) do
        filter.rebuild(**room) do |fresh|
          ledger.state.batches.each { fresh.add_all(_1.keys) }
          yield if block_given?
        end
      end
    end

    def flush(handle: filter) = flushing { handle.flush }

    def close
      @handles.each { |handle| flushing { handle.close } }.clear
      @filter = nil
    end

    def save(target = path)
      ranges = ledger.state.held
      copy = in_memory.merge(*ranges, [])
      adding(FEW) { |keys| keeping_only([*ranges, keys]) { copy.merge(keys).save(target) } }
      flushing { nil } if target == path
    end

    def update
      keys = adding(FEW) { |added| BloomFilter.update(path, **clock) { _1.merge(added) } }
      ledger.note(:flushed, [keys])
    end

    private

    def take(steps) = steps.each { public_send(*_1) }

    def clock = plan.kind == BloomFilter::Expiring ? { clock: -> { ledger.state.now } } : {}

    def keywords
      return plan.keywords.merge(clock) unless plan.operation.populated

      keys = -(plan.keywords.fetch(:capacity) / 2)...0
      ledger.note(:stored, keys)
      plan.keywords.merge(clock, populate: ->(fresh) { fresh.add_all(keys) })
    end

    # For the keys so far, and for those that others add during a rebuild.
    def room
      capacity = ledger.state.batches.sum { _1.keys.size } + plan.keywords.fetch(:capacity)
      [BloomFilter, BloomFilter::Expiring].include?(plan.kind) ? { capacity:, on_full: :grow } : { capacity: }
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
  end
end
