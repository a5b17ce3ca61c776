# frozen_string_literal: true

require_relative "../base/reentry"
require_relative "local_batches"
require_relative "rebuilding"
require_relative "serialization"
require_relative "set_operations"
require_relative "statistics"

# A set that takes a few bits for each key. It never forgets a key, and now and then finds one
# that was never added.
#
#   seen = BloomFilter.new(capacity: 1_000_000, error_rate: 0.01)
#   seen << "ruby"
#   seen.include?("ruby") # => true
#
# A key is a String's bytes, a Symbol's name, an Integer's decimal text, or an Array of keys.
#
# These methods are native, because a Ruby wrapper would double their cost:
#
# [include?(key), member?(key)] Whether the key may have been added.
# [===(object)] The same, and false for what cannot be a key.
# [exclude?(key), new_entry?(key)] Whether the key was surely never added. Changes nothing.
# [add(key), <<(key)] Adds the key and returns self.
# [add?(key)] Adds the key. Returns self if it was new, and nil otherwise.
# [insert(key)] Adds the key and returns nil.
class BloomFilter
  include Statistics
  include LocalBatches
  include SetOperations
  include Rebuilding
  include Serialization
  extend Serialization::ClassMethods

  # The name of this kind of filter.
  KIND = :fixed

  # The keywords of this kind of filter. Those with nil must be given.
  DEFAULTS = { capacity: nil, error_rate: 0.01, seed: 0, on_full: :raise, ignore_case: false, trim: false }.freeze

  TARGET_KEYWORDS = %i[capacity error_rate seed on_full].freeze
  private_constant :TARGET_KEYWORDS

  # The +m+, +k+ and +bytesize+ of the filter that +new+ would make for these keywords.
  def self.size_for(**options) = Native::Config.from_keywords(self, options).to_h.slice(:m, :k, :bytesize)

  # Makes a filter that is sized for a capacity and an error rate, or one of exactly m bits.
  #
  #   BloomFilter.new(capacity:, error_rate: 0.01, seed: 0, on_full: :raise)
  #   BloomFilter.new(m = 100_000_000, k = 4, seed = 0, hash: :xxh3)
  #
  # +hash+ may be +:crc32+, or a callable that returns at least k Integers for a String. Both forms
  # take +ignore_case:+ and +trim:+, and a +populate:+ callable that fills the new filter.
  def initialize(*size, populate: nil, **options, &block)
    is_usual = size.empty? && options.key?(:capacity) && !options.key?(:hash)
    config = is_usual ? Native::Config.from_keywords(BloomFilter, options) : unusual_config(size, options)
    start(config, populate, &block)
  end

  # How many keys have been passed to this object's adding methods, new or not.
  def num_set = Native.inserts(self)

  # Forgets every key, and returns self.
  def clear(&)
    Arguments.no_block(&)
    Native.clear(self)
    self
  end

  # Changes what a new key does once the filter is full: +:raise+, +:continue+ or +:grow+.
  # It is stored, so every process that shares the filter follows.
  def on_full=(choice)
    Native.set_on_full(self, Native::Config.on_full(choice))
  end

  # The same as +inspect+. For a filter that was made from m and k, its bits, as "0" or "1" each.
  def to_s
    return inspect if closed? || capacity

    size = bytesize
    step = 1 << 16
    text = String.new(capacity: size * 8, encoding: Encoding::US_ASCII)
    (0...size).step(step) { |start| text << Native.cells(self, start, [step, size - start].min).unpack1("b*") }
    text[m..] = ""
    text
  end

  # One line, with the parameters.
  def inspect
    return "#<#{self.class} closed>" if Native.closed?(self)

    "#<#{self.class} #{Native.initialized?(self) ? parameter_summary : "uninitialized"}>"
  end

  private

  # A subclass's +initialize+ passes its own block on to ours, and may well call it itself.
  def start(config, populate, &)
    Arguments.no_block(&) if block_given? && method(:initialize).owner == StoredKind.class_of(self.class::KIND)
    Arguments.callable(:populate, populate) if populate
    Native.create(self, config)
    Filling.run(self) { populate.call(self) } if populate
  end

  # A copy is independent and in this process's memory, even when the original is shared.
  def initialize_copy(original) = Native.copy(self, original)

  def unusual_config(size, options)
    given = options.keys & TARGET_KEYWORDS
    return sized_config(size, given, **options) if given.any?

    @bloom_hash = options[:hash] if options[:hash].respond_to?(:call) && !Native.initialized?(self)
    Native::Config.from_size(*size, **options)
  end

  def sized_config(size, given, hash: :xxh3, **options)
    raise ArgumentError, "#{given.first}: cannot be mixed with m, k and seed" unless size.empty?
    raise ArgumentError, "only hash: :xxh3 can keep an error_rate; give m and k to use another" unless hash == :xxh3

    Native::Config.from_keywords(BloomFilter, options)
  end

  def replace_filter(before, config)
    job = Native::Rebuild.new
    return :busy unless job.start(self, config, replacement = blank_copy)
    return :stale unless latest_config.params == before.params

    Reentry.holding([:rebuild, Native.real_path(self)]) { yield replacement }
    job.finish(self, before, replacement)
    :done
  ensure
    Thread.handle_interrupt(Object => :never) { job&.stop(self, replacement) }
  end

  def rebuilding? = Native.rebuilding?(self)

  def filter_config = Native.config(self)
  alias latest_config filter_config

  def usage = Native.usage(self)

  def estimated_keys = Native.approximate_count(self)

  # The binding calls this for each key of a filter with a custom hash.
  def custom_positions(key)
    m, k, = filter_config.size
    numbers = @bloom_hash.call(key)
    raise TypeError, "the hash must return an Array of Integers, not #{numbers.class}" unless numbers.is_a?(Enumerable)

    numbers = numbers.first(k)
    raise ArgumentError, "the hash returned #{numbers.size} Integers, but k is #{k}" if numbers.size < k

    others = numbers.grep_v(Integer)
    raise TypeError, "the hash must return Integers, not #{others.first.class}" unless others.empty?

    numbers.map { |number| number % m }.pack("Q<*")
  end
end
