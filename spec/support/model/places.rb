# frozen_string_literal: true

module Model
  # Where a script's filter lives. A script names its handles, and a place gives each the nearest thing that it has.
  class InMemory
    CLASSES = { fixed: BloomFilter, scalable: BloomFilter::Scalable, counting: BloomFilter::Counting,
                expiring: BloomFilter::Expiring }.freeze

    def initialize(script, clock, directory)
      @script = script
      @clock = clock
      @directory = directory
    end

    def create = @filter = local(@script.keywords, populate: filling(@script.first_keys))

    def handle(name) = Handle.new(self, Calls::READERS.include?(name) ? -> { @filter.dup.freeze } : -> { @filter })

    def close(filter) = refuse(IOError) { filter.dup.tap(&:close).include?("a") }

    # Every handle is closed when this is called.
    def restart = @filter = BloomFilter.from_bytes(@filter.to_bytes, **own_clock)

    # Starts a process that asks for a lower rate.
    def deploy(keys) = @filter.rebuild(error_rate: stricter(@filter)[:error_rate], &filling(keys))

    # Has a process die in the middle of a rebuild, and lets more time pass than Redis waits for it.
    def abandon_rebuild = tick(6)

    def tick(seconds) = @clock.now = @clock.call + seconds

    def source(document, source) = document.open(source, @directory)

    def sibling(filter) = local(keywords_of(filter))

    def sync(filter, method) = filter.public_send(method)

    def refuse(error)
      yield
    rescue error
      nil
    else
      raise Violation, "expected #{error}"
    end

    def copy(filter, way)
      case way
      when :dup then filter.dup
      when :bytes then BloomFilter.from_bytes(filter.to_bytes, **own_clock)
      when :save then BloomFilter.load(File.join(@directory, "copy").tap { filter.save(_1) }, **own_clock)
      end
    end

    # Those of the model's calls and answers that this place must match, each with its index.
    def binding_answers(answers) = answers.each_with_index

    private

    def kind = CLASSES.fetch(@script.kind)

    def own_clock = @script.kind == :expiring ? { clock: @clock } : {}

    def local(keywords, **more) = kind.new(**keywords, **own_clock, **more)

    def keywords_of(filter) = filter.stats.slice(*@script.keywords.keys)

    def stricter(filter) = keywords_of(filter).tap { _1[:error_rate] /= 2 }

    def filling(keys) = ->(fresh) { fresh.add_all(keys).then { nil } }
  end

  # The place whose answers the others must give.
  class InModel < InMemory
    def create = @filter = reference(@script.keywords).tap(&filling(@script.first_keys))

    def handle(_name) = Handle.new(self, @filter)

    def close(_filter) = nil

    def restart = nil

    def tick(seconds) = super.tap { @filter.tick }

    def source(document, _source) = document.records.dup

    def sibling(filter) = reference(keywords_of(filter))

    def sync(*) = nil

    def refuse(_error) = nil

    def copy(filter, _way) = filter.dup

    private

    def reference(keywords) = Reference.new(local(keywords), Exact.new(keywords.dup, @clock))
  end

  # What a file and Redis have in common: every handle is an object of its own, and some are in other processes.
  class Shared < InMemory
    def create = close(attach(**@script.keywords, populate: filling(@script.first_keys)))

    def handle(name)
      case name
      when :process then Worker.new { Handle.new(self, attach) }
      when :forked then attach.then { |filter| Worker.new { Handle.new(self, filter) }.tap { close(filter) } }
      when :readonly then Handle.new(self, reader)
      when :frozen then Handle.new(self, attach.freeze)
      when :second then Handle.new(self, attach(**briefly { acceptable(_1) }))
      else Handle.new(self, attach)
      end
    end

    def deploy(keys) = close(attach(**briefly { stricter(_1) }, populate: filling(keys)))

    def abandon_rebuild
      Process.wait(fork do
        attach.rebuild { |fresh| fresh.add("abandoned").then { exit! } }
      ensure
        exit!
      end)
      super
    end

    private

    def briefly = attach.then { |filter| yield(filter).tap { close(filter) } }

    # Keywords that differ from the stored filter's, but whose promise it keeps.
    def acceptable(filter)
      capacity = filter.on_full == :grow ? 10 * filter.capacity : 1
      keywords_of(filter).except(:on_full).merge(capacity:, error_rate: 0.5)
    end
  end

  # A mapped file.
  class InFile < Shared
    def close(filter)
      filter.close
      refuse(IOError) { filter.include?("a") }
    end

    def restart = BloomFilter.update(path, **own_clock) { nil }

    private

    def path = File.join(@directory, "filter")

    def attach(**keywords) = (keywords.empty? ? BloomFilter : kind).open(path, **keywords, **own_clock)

    def reader = BloomFilter.open(path, readonly: true, **own_clock)
  end

  # A Redis server that goes by the script's clock.
  class InRedis < Shared
    CLASSES = { fixed: BloomFilter::Redis, scalable: BloomFilter::Redis::Scalable,
                counting: BloomFilter::Redis::Counting, expiring: BloomFilter::Redis::Expiring }.freeze

    def initialize(*arguments, client)
      super(*arguments)
      @client = client.tap(&:flushall)
    end

    def close(_filter) = nil

    # A filter with a clock of its own cannot be uploaded.
    def restart
      return if @script.kind == :expiring

      copy = attach.then { |filter| filter.to_local.tap { filter.destroy } }
      BloomFilter::Redis.upload(@client, "filter", copy)
    end

    def sync(*) = nil

    def copy(filter, _way) = filter.to_local

    # Lines that were written with no room for them leave the source elsewhere, so nothing later is compared.
    def binding_answers(answers)
      super.take_while { |(_, answer), _| !(answer in [*, :no_room]) }
           .reject { |(_, answer), _| answer in [*, :false_positives] }
    end

    private

    def attach(**keywords)
      (keywords.empty? ? BloomFilter::Redis : CLASSES.fetch(@script.kind)).new(@client, "filter", **keywords)
    end

    def reader = attach.freeze
  end
end
