# frozen_string_literal: true

require_relative "redis/store"
require_relative "redis/transfer"

class BloomFilter
  # A filter whose bits are in Redis, Valkey or Redis Cluster, for many machines to share.
  # Keys are hashed here, and only bit offsets reach the server.
  #
  # If the filter or a shard of it is gone, each call that needs it raises MissingError.
  class Redis
    include Statistics

    class << self
      # Copies a fixed filter that was made with +capacity:+ to Redis, and returns the copy.
      # Raises Error if the name is taken.
      def upload(client, name, filter, ttl: nil)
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
    def initialize(client, name, ttl: nil, **options)
      @store = Store.open(Shards.new(client, name), options, Header.ttl_in_milliseconds(ttl))
      @num_set = 0
    end

    # Whether the key may have been added.
    def include?(key) = @store.include?(key)
    alias member? include?
    alias === include?

    # Whether the key was surely never added. Changes nothing.
    def new_entry?(key) = !include?(key)

    # Adds the key. Returns self if it was new, and nil otherwise. Among all the clients that
    # add one key, at most one is told that it is new.
    def add?(key)
      check_not_frozen
      new = @store.add?(key)
      @num_set += 1
      self if new
    end

    # Adds the key and returns self.
    def add(key)
      add?(key)
      self
    end
    alias << add

    # Adds the key and returns nil.
    def insert(key)
      add?(key)
      nil
    end

    # Adds the keys of any Enumerable, and returns how many were new.
    def add_all(keys)
      count = 0
      each_added(keys) { count += 1 }
      count
    end

    # Adds the keys, and returns an Array of those that were new, in order.
    def add_new(keys) = NewKeys.collect { |picked| each_added(keys) { |key| picked << key } }

    # Returns an Array of the keys that may be present, in order.
    def select_included(keys)
      picked = []
      each_batch(keys) { |batch| batch.zip(@store.include_each(batch)) { |key, found| picked << key if found } }
      picked
    end

    # Adds each line of a path or an IO, and returns how many were new. Yields each new line if
    # there is a block, and then takes a round trip for each, so that a +break+ loses no line.
    def add_lines(source, &block)
      check_not_frozen
      count = 0
      LineSource.open(source) do |lines|
        Native.each_line_batch(lines) { |batch| count += block ? add_in_turn(batch, &block) : add_all(batch) }
      end
      count
    end

    # An estimate, from the bits, of how many distinct keys the filter holds.
    def approximate_count = filter_plan.approximate_count(used_cells)

    # Forgets every key, for all clients, and returns self.
    def clear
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

    private

    def filter_plan = @store.plan

    def used_cells = [@store.used]

    def check_not_frozen
      raise FrozenError.new("can't modify frozen #{self.class}: #{inspect}", receiver: self) if frozen?
    end

    # Yields the new keys in order, and then raises the error that cut the batch short, if one did.
    def each_added(keys)
      check_not_frozen
      each_batch(keys) do |batch|
        answers = []
        @store.add_each(batch) { |index, new| answers[index] = new }
      ensure
        @num_set += answers.size - answers.count(nil)
        answers.each_with_index { |new, index| yield batch[index] if new }
      end
    end

    def add_in_turn(lines)
      unseen = lines.zip(@store.include_each(lines)).filter_map { |line, found| line unless found }
      @num_set += lines.size - unseen.size
      unseen.count { |line| add?(line).tap { |new| yield line if new } }
    end

    # If the Enumerable raises or holds a bad key, the keys before that are still yielded.
    def each_batch(keys)
      batch = []
      Arguments.enumerable(keys).each do |key|
        batch << held(key, keys)
        yield batch.slice!(0..) if batch.size == @store.batch_size
      end
    rescue StandardError
      yield batch.slice!(0..) unless batch.empty?
      raise
    else
      yield batch unless batch.empty?
    end

    # Refuses a bad key at once. An enumerator may hand out one String again with other contents.
    def held(key, keys)
      return key.tap { Native.key_text(key) } unless key.is_a?(String)

      key.frozen? || keys.is_a?(Array) ? key : key.dup
    end
  end
end
