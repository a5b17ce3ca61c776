# frozen_string_literal: true

require "active_record"
require_relative "../sbloomfilter"

class BloomFilter
  # The ActiveRecord type of a filter in a binary column.
  #
  #   attribute :readers, :bloom_filter, kind: :scalable, capacity: 50, error_rate: 1e-4
  #
  # The keywords describe the filter that NULL stands for. A stored one keeps its own.
  class ColumnType < ActiveModel::Type::Value
    KINDS = %i[fixed scalable counting expiring].freeze
    private_constant :KINDS

    # +keywords+ are those of that kind's +new+.
    def initialize(kind: :fixed, **keywords)
      super()
      @class = StoredKind.class_of(Arguments.choice(:kind, kind, KINDS))
      @keywords = keywords
      @class.size_for(**keywords.except(:clock, :populate))
    end

    def type = :binary

    def binary? = true

    def mutable? = true

    # A record gets a copy of a filter, the filter of its JSON, or a new one with the keys of an Enumerable.
    def cast(value) = value.is_a?(BloomFilter) ? value.dup : filter_of(value)

    def deserialize(value)
      bytes = bytes_of(value)
      return filter_of(nil) if bytes.empty?

      Native.load_packed(bytes) { |kind| StoredKind.blank(BloomFilter, kind, @keywords[:clock]) }
    end

    def serialize(value)
      filter = value.is_a?(BloomFilter) ? value : filter_of(value)
      bytes = @keywords[:clock] ? filter.to_bytes : filter.__send__(:portable_bytes)
      ActiveModel::Type::Binary::Data.new(Native.pack(bytes))
    end

    # The bytes could not tell, as those of an expiring filter change with the time.
    def changed?(before, after, _uncast) = !(before && after.__send__(:interchangeable?, before))

    def changed_in_place?(stored, filter) = changed?(deserialize(stored), filter, nil)

    private

    def filter_of(keys)
      return Coder.load(keys) if keys.is_a?(String)

      filter = @class.new(**@keywords)
      keys.nil? ? filter : filter.merge(keys)
    end

    # PostgreSQL sends escaped text, and no filter starts with a backslash.
    def bytes_of(value)
      bytes = value.to_s
      bytes.getbyte(0) == 0x5c && defined?(PG) ? PG::Connection.unescape_bytea(bytes) : bytes
    end
  end
end

ActiveRecord::Type.register(:bloom_filter, BloomFilter::ColumnType)
