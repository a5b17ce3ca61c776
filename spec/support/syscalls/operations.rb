# frozen_string_literal: true

# The operations on a file that the specs cut short. Their steps are methods of User.
module Syscalls
  KINDS = [BloomFilter, BloomFilter::Scalable, BloomFilter::Counting, BloomFilter::Expiring].freeze
  GROWING = (KINDS - [BloomFilter::Counting]).freeze

  # Tables of less than a page, of a few pages, and of many.
  SIZES = [[400, 0.01], [2000, 1e-6], [15_000, 0.001], [8000, 1e-15], [8000, 1e-15]].freeze

  # An operation on one kind and size of filter.
  Plan = Struct.new(:operation, :kind, :keywords) do
    def to_s = "#{kind} #{keywords}"
  end

  # alone:      no other writer has the file open when it starts.
  # needs_turn: meanwhile, the adds of others need growth or a change of period too.
  # refusable:  what another process does meanwhile can make it raise.
  Operation = Struct.new(:name, :from, :perform, :kinds, :alone, :needs_turn, :refusable, :populated,
                         keyword_init: true) do
    def plan(random)
      random = Random.new(random.seed + name.sum)
      kind = kinds.sample(random:)
      capacity, error_rate = SIZES.sample(random:)
      keywords = { capacity:, error_rate:, seed: random.rand(1000) }
      keywords[:window] = Ledger::WINDOW if kind == BloomFilter::Expiring
      Plan.new(self, kind, keywords)
    end
  end

  def self.operations = @operations ||= []

  def self.operation(name, from:, kinds: KINDS, **traits, &perform)
    operations << Operation.new(name:, from:, perform:, kinds:, **traits)
  end

  IN_USE = %i[open add flush fill].freeze
  SEALED = %i[open fill close].freeze
  GROWN = %i[open grow flush].freeze

  operation("create", from: [], alone: true) do
    open
    fill
    flush
  end

  operation("populate", from: [], alone: true, populated: true) do
    open
    flush
  end

  operation("open of a sealed file", from: SEALED, alone: true) do
    open
    fill
  end

  operation("open of an unsealed file", from: [[:abandon, *IN_USE]], alone: true) do
    open
    add
  end

  {
    "one-line" => BloomFilter, "scalable" => BloomFilter::Scalable, "counting" => BloomFilter::Counting,
    "expiring" => BloomFilter::Expiring, "mapped-scalable" => BloomFilter::Scalable,
    "mapped-expiring" => BloomFilter::Expiring
  }.each do |name, kind|
    operation("open of the golden #{name} file", from: [[:copy_golden, name]], kinds: [kind], alone: true) do
      open
      add
    end
  end

  operation("adds and a flush", from: %i[open add flush]) do
    fill
    flush
    fill
  end

  operation("delete", from: %i[open fill fill flush], kinds: [BloomFilter::Counting]) do
    delete
    flush
  end

  operation("growth", from: IN_USE, kinds: GROWING, needs_turn: true) do
    grow
    flush
  end

  operation("change of period", from: IN_USE, kinds: [BloomFilter::Expiring], needs_turn: true) do
    4.times do |period|
      wait(0.5)
      fill
      flush if period.odd?
    end
  end

  operation("expiry of layers", from: GROWN, kinds: [BloomFilter::Expiring], needs_turn: true) do
    wait(2)
    add
    flush
  end

  operation("reuse of expired layers", from: [*GROWN, [:wait, 2], :add], kinds: [BloomFilter::Expiring],
                                       needs_turn: true) do
    grow
    flush
  end

  operation("reuse of cleared layers", from: [*GROWN, :clear], kinds: GROWING, needs_turn: true) do
    grow
    flush
  end

  operation("on_full=", from: IN_USE, kinds: [BloomFilter, BloomFilter::Expiring]) do
    filter.on_full = :grow
    flush
  end

  operation("clear of one table", from: IN_USE) do
    clear
    add
    flush
  end

  operation("clear of layers", from: GROWN, kinds: GROWING) do
    clear
    add
    flush
  end

  operation("merge of one table", from: IN_USE, kinds: KINDS - [BloomFilter::Expiring], refusable: true) do
    merge(filter.capacity / 3)
    flush
  end

  operation("merge of layers", from: IN_USE, kinds: [BloomFilter::Scalable], refusable: true) do
    merge(filter.capacity * 2)
    flush
  end

  operation("rebuild by the only writer", from: IN_USE, alone: true) do
    rebuild
    flush
  end

  operation("rebuild among writers", from: IN_USE) do
    other = handle
    rebuild do
      add(to: other)
      flush(other)
      add(to: other)
    end
    add(to: other)
    flush(other)
  end

  operation("close by the last writer", from: IN_USE, alone: true) { close }
  operation("close after growth", from: %i[open add flush grow], kinds: GROWING) { close }

  operation("reload", from: [*IN_USE, :replace], alone: true) do
    filter.reload
    add
    flush
  end

  operation("save to a new path", from: [], alone: true, refusable: true) { save }
  operation("save over a file", from: SEALED, alone: true, refusable: true) { save }
  operation("update", from: SEALED, alone: true, refusable: true) { update }
end
