# frozen_string_literal: true

module Model
  # A call on the named handle, or on the place if there is none. The calls +meanwhile+ are made from its block.
  Call = Struct.new(:handle, :name, :arguments, :meanwhile) do
    def to_s = ["#{handle || "place"}.#{name} #{arguments}", *meanwhile.map { "  meanwhile #{_1}" }].join("\n")
  end

  # Draws a script's calls. Each script has its own favourites among the calls and the handles, so that some calls
  # come back to back, and some handles lie idle.
  class Calls
    include Dice

    IN_PROCESS = %i[first second].freeze
    WRITERS = [*IN_PROCESS, :process, :forked].freeze
    READERS = %i[readonly frozen].freeze

    WEIGHTS = { add: 8, ask: 4, add_batch: 6, ask_batch: 3, add_lines: 6, ask_lines: 2, resume: 3, stats: 3, copy: 1,
                clear: 1, on_full: 2, rebuild: 2, misuse: 1, abandon: 1, deploy: 1, close: 3, restart: 1, sync: 1,
                refuse: 1 }.freeze
    WEIGHTS_BY_KIND = { fixed: { merge: 1 }, scalable: { merge: 1, on_full: 0 },
                        counting: { merge: 1, delete: 6, counts: 3 }, expiring: { tick: 8, step_back: 2 } }.freeze
    NEVER_MEANWHILE = %i[resume misuse abandon deploy restart step_back].freeze

    def initialize(script, random)
      @script = script
      @random = random
      @keys = script.keys
      @longest = chance(0.1) ? 5000 : 300
      @names = [:add, *favourites(WEIGHTS.merge(WEIGHTS_BY_KIND.fetch(script.kind)))]
      @handles = [:first, :readonly, *favourites((WRITERS + READERS).to_h { [_1, 2] })]
    end

    # Every handle is asked about every key at the end.
    def take(count)
      [*@handles.uniq.select { chance(0.7) }.map { stats(_1) },
       *Array.new(count) { send(pick(*@names)) }.flatten(1),
       *@handles.uniq.flat_map { [call(_1, :batch, method: :include_each, items: @keys.all), stats(_1)] }]
    end

    private

    def favourites(weights) = weights.flat_map { |name, weight| [name] * weight * pick(0, 0, 1, 1, 4) }

    def call(handle, name, meanwhile: [], **arguments) = Call.new(handle, name, arguments, meanwhile)

    def reader = pick(*@handles)

    def writer = pick(*@handles - READERS)

    def stop = ([pick(:break, :raise), @random.rand(1..6)] if chance(0.4))

    def range = @random.rand(50).then { _1..(_1 + @random.rand(pick(10, @longest))) }

    def many_keys = chance(0.25) ? range : @keys.some

    # Calls in the middle of another one leave its handle open.
    def meanwhile(handle, except: [])
      return [] if @nested || !IN_PROCESS.include?(handle)

      @nested = true
      calls = Array.new(@random.rand(5)) { send(pick(*@names - NEVER_MEANWHILE - except)) }
      @nested = false
      calls.reject { _1.arguments[:names]&.include?(handle) }
    end

    def add = call(writer, :single, method: pick(:add, :add?, :add?, :insert), key: @keys.one)

    def ask = call(reader, :single, method: pick(:include?, :new_entry?), key: @keys.one)

    def counts = call(reader, :counts, keys: @keys.some(60))

    def delete = call(writer, :single, method: pick(:delete, :delete?), key: @keys.one)

    def add_batch = batch(writer, pick(:add_all, :add_new, :add_new, :merge))

    def ask_batch = batch(reader, pick(:select_included, :reject_included, :include_each, :superset?))

    # superset? may return before it meets an error.
    def batch(handle, method)
      items = many_keys
      form = pick(:itself, :each, :lazy, :enumerator, *(%i[block block] unless %i[merge superset?].include?(method)))
      return call(handle, :batch, method:, items:, form:) if method == :superset?

      items = items.to_a.insert(@random.rand(0..items.size), nil) if chance(0.1)
      call(handle, :batch, method:, items:, form:, stop:, into: method == :add_new && chance(0.3))
    end

    def add_lines
      way = pick(:count, :block, :block, :into, :into)
      lines(writer, :add_lines, way, repeated: chance(0.25), **(way == :into && chance(0.4) ? { claim: true } : {}))
    end

    def ask_lines = lines(reader, pick(:select_lines, :reject_lines), pick(:count, :block, :into))

    # A write fails only where its lines can be had again.
    def lines(handle, method, way, **keywords)
      @last_reader = handle
      source = pick(:string, :string, :gzip, :trickle, :file, :path)
      call(handle, :lines, method:, document: Document.new(@script, @random), source:, way:,
                           keywords: { threads: pick(1, 3), **keywords },
                           stop: (stop if way == :block || (source != :path && !keywords[:claim])),
                           meanwhile: method == :add_lines && way == :block ? meanwhile(handle) : [])
    end

    def resume = call(@last_reader || writer, :resume)

    def stats(handle = reader) = call(handle, :stats)

    def copy = call(reader, :copy, way: pick(:dup, :bytes, :save), keys: @keys.some)

    def clear = call(writer, :clear)

    def on_full = call(writer, :on_full, choice: @script.on_full)

    def merge
      history = Array.new(@random.rand(1..3)) { [@script.on_full, pick(@keys.some, range, 1..pick(300, 3000))] }
      call(writer, :merge, copy: chance(0.3), history:)
    end

    # The docs leave open what on_full= does to a filter that is being filled, and in which order the keys of a batch
    # reach it. That order would show if it grew.
    def rebuild
      handle = writer
      calls = meanwhile(handle, except: [:on_full, *pick([], %i[add_batch add_lines])])
      changes = @script.changeable.select { chance(0.3) }
      changes[:capacity] = 5 * @longest if calls.map(&:name).intersect?(%i[batch lines])
      call(handle, :rebuild, changes:, before: @keys.some(pick(2, 30)), after: @keys.some(2), stop: stop&.first,
                             meanwhile: calls)
    end

    def misuse = call(writer, :misuse)

    def abandon = call(nil, :abandon_rebuild)

    def deploy = call(nil, :deploy, keys: @keys.some(pick(2, 30)))

    # In the middle of a rebuild, less time passes than Redis waits for a sign of life.
    def tick = call(nil, :tick, seconds: pick(0.125, 0.25, 0.5, 0.5, 1, *([1.5, 3, 1000] unless @nested)))

    # Any migration stores the latest time. The docs leave open whether other handles learn of it from a
    # query, or from an add that changes nothing.
    def step_back = [on_full, call(nil, :tick, seconds: pick(-0.5, -4))]

    def close = call(nil, :close, names: pick([reader], @handles.uniq - [:readonly]))

    def restart = call(nil, :restart)

    def sync = call(writer, :sync, method: pick(:flush, :reload))

    def refuse = call(pick(*@handles & READERS), :refuse, write: pick(*Handle::WRITES.keys))
  end
end
