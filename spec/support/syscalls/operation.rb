# frozen_string_literal: true

module Syscalls
  KINDS = [BloomFilter, BloomFilter::Scalable, BloomFilter::Counting, BloomFilter::Expiring].freeze

  # Capacities and error rates, for tables of less than a page, of a few pages, and of many.
  SIZES = [[400, 0.01], [2000, 1e-6], [15_000, 0.001], [8000, 1e-15], [8000, 1e-15]].freeze

  # The nth call of one name. A clock can add calls of other names before it, so its place among all calls can vary.
  Step = Struct.new(:name, :nth, :read, :errors) do
    def to_s = "#{name} ##{nth}"
  end

  # An operation on one kind and size of filter.
  Plan = Struct.new(:operation, :kind, :keywords) do
    # The steps of a run in which nothing goes wrong.
    def steps
      @steps ||= Trial.run(self) do |trial|
        trial.prepare
        trial.perform
        trial.steps
      end
    end

    def to_s = "#{kind} #{keywords}"
  end

  # from::       the steps that come before it.
  # alone::      no other writer has the file open when it starts.
  # migrates:: it changes the layers or the period, so the adds of others may wait for it.
  # no_rebuild:: another process must not rebuild the filter meanwhile.
  # populated::  its file is opened with `populate:`.
  # refusable::  what another process does meanwhile can make it raise.
  Operation = Struct.new(:name, :from, :perform, :kinds, :sizes,
                         :alone, :migrates, :no_rebuild, :refusable, :populated, keyword_init: true) do
    # The examples share a seed's plan, so that its steps are found once.
    def plan(seed) = (@plans ||= {})[seed] ||= new_plan(Random.new(seed + name.sum))

    def new_plan(random)
      kind = kinds.sample(random:)
      capacity, error_rate = sizes.sample(random:)
      keywords = { capacity:, error_rate:, seed: random.rand(1000) }
      keywords[:window] = Ledger::WINDOW if kind == BloomFilter::Expiring
      Plan.new(self, kind, keywords)
    end
  end

  def self.operations = @operations ||= []

  def self.operation(name, kinds: KINDS, sizes: SIZES, **rest, &perform)
    operations << Operation.new(name:, perform:, kinds:, sizes:, **rest)
  end
end
