# frozen_string_literal: true

require_relative "../filter/bloom_filter"
require_relative "keys"
require_relative "redis_opening"
require_relative "union"

class BloomFilter
  # A filter whose cells are in Redis, Valkey or Redis Cluster, for many machines to share.
  # Keys are hashed here, and only positions reach the server.
  #
  # If the filter or a shard of it is gone, each call that needs it raises MissingError. With
  # +populate:+, a filter that is wholly gone is made again instead.
  class Redis
    include Statistics
    include Keys
    include Rebuilding

    # The name of this kind of filter.
    KIND = :fixed

    class << self
      # On BloomFilter::Redis itself, it returns whichever kind is stored.
      def new(...)
        filter = super(...)
        equal?(Redis) ? filter.__send__(:as_stored_kind) : filter
      end

      # Copies a filter that was made with +capacity:+ to Redis, and returns the copy.
      # Raises Error if the name is taken.
      def upload(client, name, filter, ttl: nil, &block)
        Arguments.no_block(&block)
        raise TypeError, "expected a BloomFilter, not #{filter.class}" unless filter.is_a?(BloomFilter)

        StoredKind.check(self, filter.class::KIND) unless equal?(Redis)
        RedisOpening.new(Shards.new(Connection.new(client), name), nil, ttl).upload(filter)
        new(client, name)
      end

      # Whether there is a filter called +name+. One that is still being populated does not count.
      def exists?(client, name) = !Root.new(Shards.new(Connection.new(client), name)).look.manifest&.current.nil?

      # Deletes whatever is left of the filter called +name+, even one that +new+ refuses.
      def destroy(client, name)
        shards = Shards.new(Connection.new(client), name)
        Root.new(shards).destroy { true }
        OrphanedKeys.new(shards).delete
        nil
      end
    end

    # +client+ is a redis-rb or redis-client connection, a cluster client, or a pool of them.
    #
    # With the keywords of its kind's +new+, it creates the filter if that is missing. A stored
    # filter must have at least their capacity and error rate, or +populate:+ rebuilds it.
    # With +ttl:+, the whole filter expires that many seconds after it was created.
    def initialize(client, name, ttl: nil, **options, &block)
      Arguments.no_block(&block) if method(:initialize).owner == Redis
      request = Request.new(StoredKind.class_of(self.class::KIND), options, any_kind: instance_of?(Redis))
      opening = RedisOpening.new(Shards.new(Connection.new(client), name), request, ttl) { |store| copy_for(store) }
      use_store(opening.store)
      @store.opening = opening
    end

    # Always nil, as no file holds this filter.
    def path = nil

    # The seconds until the filter expires, or nil if it never does.
    def ttl
      snapshot = @store.refresh(query: true).snapshot
      snapshot.manifest.expires_at&.then { |time| [time - snapshot.now, 0].max / 1e3 }
    end

    # Makes the filter expire +seconds+ from now, or never for nil. Returns self.
    def expire(seconds)
      check_not_frozen
      @store.expire(seconds.nil? ? nil : Manifest.milliseconds(:seconds, seconds))
      self
    end

    # Moves to the filter that now has the name, or makes it again from the keywords of +new+.
    # Returns whether that is another filter than before.
    def reload = @store.reload

    # Adds the keys of local filters, Redis filters or Enumerables, and returns self. For a filter that
    # would break the error rate, it raises FullError and changes nothing.
    def merge(*others, &key_of)
      others.each do |other|
        next super(other, &key_of) unless other.is_a?(Statistics)

        Arguments.no_block(&key_of)
        check_not_frozen
        # The copy cannot change meanwhile.
        Union.new(@store).run(other.is_a?(Redis) ? other.to_local : other.dup)
      end
      self
    end

    # Changes what a new key does once the filter is full, for all clients.
    def on_full=(choice)
      check_not_frozen
      Native::Config.on_full(choice)
      @store.migrate(with_replacement: true) do |config|
        Native::Remote.with_on_full(config, choice) unless config.to_h[:on_full] == choice
      end
    end

    # Forgets every key, for all clients, and returns self.
    def clear(&)
      Arguments.no_block(&)
      check_not_frozen
      @store.migrate { |config| Native::Remote.cleared(config) }
      @num_set = 0
      self
    end

    # Deletes the filter from the server, and returns nil.
    def destroy
      check_not_frozen
      @store.destroy
      nil
    end

    # A filter of this kind in this process, with the same keys, which can be saved or uploaded.
    def to_local = Contents.new(@store).download

    # One line, with the name and the parameters as they were at the last call.
    def inspect = "#<#{self.class} #{@store.shards.name.inspect} #{parameter_summary(@store.config)}>"
    alias to_s inspect

    # Raises Error, as the keys are on the server. Serialize +to_local+ instead.
    def as_json(_options = nil) = raise(Error, "a Redis filter's keys are on the server; serialize its to_local")
    alias to_json as_json
    alias encode_with as_json

    private

    def as_stored_kind = stored_class(@store) == Redis ? self : copy_for(@store)

    def stored_class(store)
      kind = store.state.generation.config.to_h[:kind]
      kind == self.class::KIND ? self.class : Redis.const_get(kind.capitalize, false)
    end

    def copy_for(store) = blank_copy(stored_class(store)).__send__(:use_store, store)

    def use_store(store)
      @store = store
      @num_set = 0
      self
    end

    def latest_config = @store.refresh.generation.config

    def replace_filter(before, config)
      check_not_frozen
      Native::Remote.check_same_kind_and_rules(config, before)
      state = @store.state
      return :busy if state.manifest.replacement
      return :stale unless state.generation.config.params == before.params
      return :stale unless Rebuild.new(@store.root, config).run(state.snapshot) { |store| yield copy_for(store) }

      @store.refresh
      :done
    end

    def filter_config = @store.refresh(query: true).generation.config

    def usage = Contents.new(@store).usage

    def estimated_keys = usage.then { |config, used| config.approximate_count(used) }

    def marshal_dump = as_json
  end
end
