# frozen_string_literal: true

require_relative "faulty_redis"

# One filter on a server, the operations on it, and what must hold however they end.
class RedisTrial
  include Helpers
  include Processes
  include RSpec::Matchers

  REMOTE = BloomFilter::Redis
  # The filter has these from the start.
  OLD = Array.new(60) { "old#{_1}" }.freeze
  # Every client adds these.
  RACED = Array.new(90) { "raced#{_1}" }.freeze
  # The filter lacks this until the survivor adds it.
  LATE = "late"
  ALL = [*OLD, *RACED, LATE].freeze
  KINDS = { fixed: [REMOTE, BloomFilter, { capacity: 1000 }],
            sharded: [REMOTE, BloomFilter, { capacity: 300_000 }],
            scalable: [REMOTE::Scalable, BloomFilter::Scalable, { capacity: 70 }],
            counting: [REMOTE::Counting, BloomFilter::Counting, { capacity: 1000 }],
            expiring: [REMOTE::Expiring, BloomFilter::Expiring, { capacity: 70, window: 1e9, on_full: :grow }] }.freeze

  attr_reader :server, :kind

  def initialize(server, kind)
    @server = server
    @kind = kind
    @type, @local_type, size = KINDS.fetch(kind)
    @options = { error_rate: 1e-12, **size }
    @clients = []
    admin.flushall
    admin.call(:acl, :setuser, "reader", "on", ">word", "%R~*", "+@all")
    @foreign = store_foreign_keys
  end

  def close
    admin.config(:set, "maxmemory", 0)
    @clients.each(&:close)
  end

  def connect(**options, &) = FaultyRedis.connect(url: server.url, **options, &).tap { @clients << _1 }

  def admin = @admin ||= Redis.new(url: server.url, timeout: 20).tap { @clients << _1 }

  def create(client = connect, **options) = @type.new(client, "seen", **@options, **options)

  def populate(client = connect) = create(client, populate: ->(fresh) { fresh.merge(OLD) })

  def attach(client = connect) = REMOTE.new(client, "seen")

  def local = @local_type.new(**@options).merge(OLD)

  # Half a window passes, and no client has noticed yet.
  def end_period
    remote = BloomFilter.const_get(:Native)::Remote
    attach.instance_variable_get(:@store).update do |manifest|
      generation = manifest.current
      { current: generation.migrated([remote.shifted(generation.config, 5e8), [*0...generation.tables.size]]) }
    end
  end

  # Makes what is there before an operation. Returns a callable that ends what is still under way.
  def prepare(start)
    return if start == :nothing

    filter = create
    2.times { end_period && filter.add("earlier") } if start == :period_over
    filter.merge(OLD)
    end_period if start == :period_over
    start_rebuild if start == :rebuilding
  end

  # Adds the raced keys and one more, and rebuilds the filter up to twice with the keys that it has.
  # Returns the raced keys that it won.
  def survive(finish_rebuild, random)
    filter = populate
    won = nil
    [-> { won = filter.add_new(RACED) }, *finish_rebuild].shuffle(random:).each(&:call)
    filter.add(LATE)
    random.rand(3).times { filter.select_included(ALL).then { |all| filter.rebuild { _1.merge(all) } } }
    won
  end

  # A server that has evicted before is a cache.
  def limit_memory(policy, cache:)
    admin.config(:resetstat)
    admin.set("evicted", "") && server.evict("evicted") if cache
    admin.config(:set, "maxmemory-policy", policy, "maxmemory", admin.info["used_memory"].to_i + (12 << 20))
  end

  # Another process starts a rebuild. Returns a callable that lets it finish.
  def start_rebuild
    (started, starter), (gate, opener) = Array.new(2) { IO.pipe }
    child = in_child do
      opener.close
      attach.rebuild(error_rate: 1e-13) { |fresh| fresh.merge(OLD) && starter.close.then { gate.read(1) } } && nil
    end
    starter.close
    started.read
    -> { opener.write(".") && child.call.then { [started, gate, opener].each(&:close) } }
  end

  # What a user who may only read finds of the old keys.
  def found_by_reader = outcome { attach(connect(username: "reader", password: "word")).select_included(OLD) }

  def own_keys = admin.keys - @foreign.keys

  def lasting_keys = own_keys.select { lasts?(admin, _1) }

  # The shards of the expiring kind last for years.
  def lasts?(client, key) = !client.ttl(key).between?(0, 1e6)

  # An add that has failed may have taken the +unknown+ keys with it, and counted them.
  def expect_one_winner_each(filter, won, unknown)
    expect([won.tally.select { |_, wins| wins > 1 }, RACED - won - unknown]).to eq [{}, []]
    expect(filter.reject_included(ALL)).to be_empty
    expect((RACED - unknown).map { filter.count(_1) }).to all eq 1 if kind == :counting
  end

  def expect_foreign_keys_untouched
    expect(@foreign.reject { |key, value| admin.dump(key) == value && admin.ttl(key) == -1 }.keys).to be_empty
    expect(own_keys.grep_v(/\Asbloomfilter:\{?seen:\d/)).to be_empty
  end

  # All that does not expire is what a fresh copy needs too, and destroy removes it.
  def expect_no_memory_kept(filter)
    admin.config(:set, "maxmemory", 0)
    elsewhere = connect(db: 1)
    REMOTE.upload(elsewhere, "seen", filter.to_local)
    expect(lasting_keys.size).to eq(elsewhere.keys.count { lasts?(elsewhere, _1) })
    filter.destroy
    expect(lasting_keys).to be_empty
  end

  private

  def store_foreign_keys
    admin.mset("seen", "data", "sbloomfilter:seen", "data")
    REMOTE.new(admin, "seen:0", capacity: 9) << "neighbour"
    admin.keys.to_h { [_1, admin.dump(_1)] }
  end
end
