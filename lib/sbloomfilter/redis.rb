# frozen_string_literal: true

require_relative "filter/bloom_filter"
require_relative "redis/store"
require_relative "redis/transfer"

class BloomFilter
  # A filter whose bits are in Redis, Valkey or Redis Cluster, for many machines to share.
  # Keys are hashed here, and only bit offsets reach the server.
  #
  # If the filter or a shard of it is gone, each call that needs it raises MissingError.
  class Redis
    include Statistics
    include Batches

    class << self
      # Copies a fixed filter that was made with +capacity:+ to Redis, and returns the copy.
      # Raises Error if the name is taken.
      def upload(client, name, filter, ttl: nil, &block)
        Arguments.no_block(&block)
        raise TypeError, "expected a BloomFilter, not #{filter.class}" unless filter.is_a?(BloomFilter)

        Transfer.upload(Shards.new(client, name), filter, Header.ttl_in_milliseconds(ttl))
        new(client, name)
      end

      # Deletes whatever is left of the filter called +name+, even one that +new+ refuses.
      def destroy(client, name)
        shards = Shards.new(client, name)
        header = shards.any_header
        shards.delete(header) if header
        nil
      end
    end

    # How many keys have been passed to this object's adding methods, new or not.
    attr_reader :num_set

    # +client+ is a redis-rb or redis-client connection, a cluster client, or a pool of them.
    #
    # With +capacity:+, and the other keywords of BloomFilter.new, it creates the filter if that
    # is missing. Keywords that disagree with the stored filter raise IncompatibleError.
    # With +ttl:+, the whole filter expires that many seconds after it was created.
    def initialize(client, name, ttl: nil, **options, &block)
      Arguments.no_block(&block) if instance_of?(Redis)
      @store = Store.open(Shards.new(client, name), options, Header.ttl_in_milliseconds(ttl))
      @num_set = 0
    end

    # Whether the key may have been added.
    def include?(key, &) = Arguments.no_block(&) || @store.include?(key)
    alias member? include?

    # The same, and false for what cannot be a key.
    def ===(other) = Native.as_key(other).then { |key| !key.nil? && include?(key) }

    # Whether the key was surely never added. Changes nothing.
    def new_entry?(key, &) = !include?(key, &)

    # Adds the key. Returns self if it was new, and nil otherwise. Among all the clients that
    # add one key, at most one is told that it is new.
    def add?(key, &)
      Arguments.no_block(&)
      check_not_frozen
      new = @store.add?(key)
      @num_set += 1
      self if new
    end

    # Adds the key and returns self.
    def add(key, &)
      add?(key, &)
      self
    end
    alias << add

    # Adds the key and returns nil.
    def insert(key, &)
      add?(key, &)
      nil
    end

    # Forgets every key, for all clients, and returns self.
    def clear(&)
      Arguments.no_block(&)
      check_not_frozen
      @store.clear
      @num_set = 0
      self
    end

    # Deletes the filter from the server, and returns nil.
    def destroy
      check_not_frozen
      @store.destroy
      nil
    end

    # A BloomFilter in this process with the same keys, which can be saved or uploaded.
    def to_local = @store.download

    # One line, with the name and the parameters.
    def inspect = "#<#{self.class} #{@store.name.inspect} #{parameter_summary}>"
    alias to_s inspect

    # Raises Error, as the keys are on the server. Serialize +to_local+ instead.
    def as_json(_options = nil) = raise(Error, "a Redis filter's keys are on the server; serialize its to_local")
    alias to_json as_json
    alias encode_with as_json

    private

    def filter_plan = @store.plan

    def tally = [filter_plan, [@store.used]]

    def estimated_keys = tally.then { |plan, used| plan.approximate_count(used) }

    def slice_size = @store.batch_size

    def find_each(keys) = @store.include_each(keys)

    def check_not_frozen
      raise FrozenError.new("can't modify frozen #{self.class}: #{inspect}", receiver: self) if frozen?
    end

    def adds?(question) = [Native::ADD, Native::ADD_IF_NEW].include?(question)

    # The keys go shard by shard, so after an error those that were answered are picked, in order.
    def pick_from_array(question, keys, items, picked)
      answers = []
      ask_each(question, keys) { |index, answer| answers[index] = answer }
      answers.count(true)
    ensure
      @num_set += answers.size - answers.count(nil) if adds?(question)
      answers.each_with_index { |answer, index| picked << items[index] if answer } if picked
    end

    def ask_each(question, keys, &)
      return check_not_frozen || @store.add_each(keys, &) if adds?(question)

      @store.include_each(keys).each_with_index { |found, index| yield index, found == (question == Native::INCLUDED) }
    end

    def marshal_dump = as_json
  end
end
