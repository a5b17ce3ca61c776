# frozen_string_literal: true

require_relative "../support/redis_server"
require_relative "../support/redis_victim"
require_relative "../support/soak"

# A victim process runs one operation, and meets a fault at its nth command. A survivor then uses the filter.
RSpec.describe BloomFilter::Redis, "when each command fails in turn" do
  old = RedisTrial::OLD
  raced = RedisTrial::RACED

  # +action+ gets the trial and the victim's client. If it +adds+ that many raced keys, it returns those
  # that it won. +start+ is what is there before. One that +fills+ a replacement may be given up as dead.
  operation = Struct.new(:action, :start, :kinds, :adds, :forgets, :fills, keyword_init: true)
  define = lambda do |start: :filled, kinds: RedisTrial::KINDS.keys, adds: 0, **rest, &action|
    operation.new(action:, start:, kinds:, adds:, **rest)
  end
  add_batch = ->(trial, client) { trial.attach(client).add_new(raced) }
  add_singly = ->(trial, client) { trial.attach(client).then { |filter| raced.first(3).select { filter.add?(_1) } } }
  query = lambda do |trial, client|
    filter = trial.attach(client)
    raise "a false negative" unless filter.include?(old.first) && filter.superset?(old) && filter.size.positive?
  end
  operations = {
    "create" => define.call(start: :nothing, forgets: true) { |trial, client| trial.create(client) },
    "populate" => define.call(start: :nothing, fills: true) { |trial, client| trial.populate(client) },
    "upload" => define.call(start: :nothing, fills: true) do |trial, client|
      described_class.upload(client, "seen", trial.local)
    end,
    "attach and query" => define.call(&query),
    "single adds" => define.call(adds: 3, &add_singly),
    "a batch of adds" => define.call(adds: raced.size, kinds: %i[fixed sharded counting], &add_batch),
    "growth" => define.call(adds: raced.size, kinds: %i[scalable expiring], &add_batch),
    "a query in a new period" => define.call(start: :period_over, kinds: %i[expiring], &query),
    "an add in a new period" => define.call(start: :period_over, kinds: %i[expiring], adds: 3, &add_singly),
    "single adds during a rebuild" => define.call(start: :rebuilding, adds: 3, &add_singly),
    "a batch during a rebuild" => define.call(start: :rebuilding, adds: raced.size, &add_batch),
    "counted adds during a rebuild" => define.call(start: :rebuilding, kinds: %i[counting], adds: 3, &add_singly),
    "delete" => define.call(kinds: %i[counting]) do |trial, client|
      filter = trial.attach(client).add("own").delete("own")
      filter.add(RedisTrial::LATE) if filter.delete?(RedisTrial::LATE)
    end,
    "clear" => define.call(forgets: true) { |trial, client| trial.attach(client).clear },
    "on_full=" => define.call(kinds: %i[fixed sharded]) { |trial, client| trial.attach(client).on_full = :grow },
    "expire" => define.call { |trial, client| trial.attach(client).expire(1e7).expire(nil) },
    "merge" => define.call(kinds: %i[fixed sharded scalable]) do |trial, client|
      trial.attach(client).merge(trial.local << "own")
    rescue BloomFilter::Error => e
      raise unless e.message.include?("being rebuilt")
    end,
    "rebuild" => define.call(fills: true) do |trial, client|
      filter = trial.attach(client)
      filter.rebuild { |fresh| fresh.merge(filter.select_included(RedisTrial::ALL)) }
    end,
    "destroy" => define.call(forgets: true) { |_, client| described_class.destroy(client, "seen") }
  }

  before(:context) { @server = RedisServer.new }
  after(:context) { @server.stop }

  # Yields a trial, and names the case in any failure.
  def in_trial(kind, fault, point)
    trial = RedisTrial.new(@server, kind)
    yield trial
  rescue StandardError, RSpec::Expectations::ExpectationNotMetError => e
    raise e.exception("#{kind}, #{fault || "no fault"} at command #{point}: #{e.message}")
  ensure
    trial&.close
  end

  # The survivor does not wait a whole lease for a victim that has fallen silent.
  def after_lease(work)
    return yield unless work.fills

    RSpec::Mocks.with_temporary_scope do
      stub_const("#{described_class}::Store::LEASE_TIMEOUT", 20)
      sleep 0.025
      yield
    end
  end

  # Returns the block's value and the victim's report. A paused victim wakes after the block.
  def after_fault(trial, work, fault, point, &)
    victim = RedisVictim.new(trial, work.action, fault, point)
    [after_lease(work, &), victim.report]
  ensure
    victim&.report
  end

  def expect_fitting_error(report, work, fault)
    raced_error = (/is over|exists|is gone/ if work.fills || work.forgets)
    allowed = { fail_before: /injected/, fail_after: /injected/, kill: /killed/, pause: raced_error, fork: raced_error }
    return expect(report.error).to include "Interrupted" if fault == :interrupt && report.met_fault

    expect(report.error).to allowed[fault] ? be_nil.or(match(allowed[fault])) : be_nil
  end

  def expect_all_or_none(found, work)
    return if found.is_a?(BloomFilter::MissingError) && (work.forgets || work.start == :nothing)

    expect(found).to work.forgets ? eq(RedisTrial::OLD).or(eq([])) : eq(RedisTrial::OLD)
  end

  def expect_keys_kept(trial, filter, work, report, won)
    expect_all_or_none(filter.select_included(RedisTrial::OLD), work)
    return if work.forgets

    expect(report.forked).to be_nil.or be_an(Array)
    unknown = report.error ? RedisTrial::RACED.first(work.adds) : []
    trial.expect_one_winner_each(filter, [*won, *report.won, *report.forked], unknown)
  end

  def expect_sound_ending(trial, work, report, won)
    expect(report.shared_client).to be_nil
    outcome { trial.admin.call(*report.late) } if report.late
    filter = after_lease(work) { trial.populate }
    expect_keys_kept(trial, filter, work, report, won)
    expect([filter.add?("last"), filter.include?("last")]).to eq [filter, true]
    trial.expect_no_memory_kept(filter)
    trial.expect_foreign_keys_untouched
  end

  # Returns how many steps the victim took.
  def try(work, kind, fault, point, random)
    in_trial(kind, fault, point) do |trial|
      finish_rebuild = trial.prepare(work.start)
      (found, won), report = after_fault(trial, work, fault, point) do
        [trial.found_by_reader, trial.survive(finish_rebuild, random)]
      end
      expect_all_or_none(found, work)
      expect_fitting_error(report, work, fault)
      expect_sound_ending(trial, work, report, won)
      report.steps
    end
  end

  operations.each do |name, work|
    it "keeps every promise through a fault in #{name}" do
      each_seed do |random|
        kind = work.kinds.sample(random:)
        points = [*1..try(work, kind, nil, 0, random)]
        RedisVictim::FAULTS.each do |fault|
          (soaking? ? points : points.sample(2, random:)).each { |point| try(work, kind, fault, point, random) }
        end
      end
    end
  end

  describe "for want of memory" do
    greedy = { "create" => ->(_, client) { described_class.new(client, "other", capacity: 10**8) },
               "growth" => ->(trial, client) { trial.attach(client).tap { _1.on_full = :grow }.add_all(1..(10**7)) },
               "rebuild" => ->(trial, client) { trial.attach(client).rebuild(capacity: 10**8) { nil } } }
    servers = { "noeviction" => ["noeviction", false], "volatile-lru" => ["volatile-lru", false],
                "volatile-lru on a cache" => ["volatile-lru", true] }

    # The next client of each filter that the victim may have touched. Returns the keys that are lost.
    def next_clients(trial)
      outcome { described_class.new(trial.connect, "other") }
      trial.attach.reject_included(RedisTrial::OLD)
    end

    # Only a cache may have evicted another program's key.
    def expect_room(trial, cache)
      admin = trial.admin
      expect(admin.get("session")).to eq "data" unless cache
      expect([admin.keys("*other*"), admin.set("session", "x" * 500_000), admin.del("session")]).to eq [[], "OK", 1]
      trial.expect_no_memory_kept(trial.attach)
    end

    def try_greedily(work, (policy, cache), fault, point)
      in_trial(:sharded, fault, point) do |trial|
        trial.prepare(:filled)
        trial.limit_memory(policy, cache:)
        trial.admin.set("session", "data", ex: 1000)
        lost, report = after_fault(trial, work, fault, point) { next_clients(trial) }
        expect([lost, report.error]).to match [[], /OOM|Interrupted|killed|is over/]
        expect_room(trial, cache)
        report.steps
      end
    end

    greedy.to_a.product(servers.to_a) do |(name, action), (policy, server)|
      it "gives the memory back after #{name}, under #{policy}" do
        work = operation.new(action:, fills: true)
        each_seed do |random|
          points = [*1..try_greedily(work, server, nil, 0)]
          cases = %i[kill interrupt pause].product(points.last(25))
          (soaking? ? cases : cases.sample(1, random:)).each { |fault, point| try_greedily(work, server, fault, point) }
        end
      end
    end
  end
end
