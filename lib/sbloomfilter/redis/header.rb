# frozen_string_literal: true

require_relative "layout"

class BloomFilter
  class Redis
    # The start of every shard's string: which filter it belongs to, and whether that is ready.
    class Header
      MAGIC = "SBFR"
      VERSION = 1
      # The progress of a filter that is being deleted.
      CONDEMNED = (1 << 64) - 1

      class << self
        def fresh(plan, ttl) = new(plan, Random.urandom(8), ttl, 0)

        def parse(bytes)
          magic, version, ready, id, progress, ttl, plan =
            bytes.ljust(Layout::HEADER_SIZE, "\0").unpack(Layout::HEADER_FIELDS)
          raise FormatError, "the Redis key holds something that is not a Bloom filter" unless magic == MAGIC
          raise FormatError, "Redis format version #{version} is unknown to this gem" unless version == VERSION

          new(Native::Plan.parse(plan), id, ttl, ready == 1 ? nil : progress)
        end

        def ttl_in_milliseconds(ttl)
          return 0 if ttl.nil?
          return (ttl * 1000).round if (0.001..1e12).cover?(Arguments.real(:ttl, ttl))

          raise ArgumentError, "ttl must be from 0.001 to 1e12 seconds, not #{ttl}"
        end
      end

      # +id+ tells this filter from an earlier one of the same name. +ttl+ is 0 for none.
      attr_reader :plan, :id, :ttl, :shard_count, :limit

      # +progress+ is nil once the filter is ready.
      def initialize(plan, id, ttl, progress)
        @plan = plan
        @id = id
        @ttl = ttl
        @progress = progress
        @shard_count, @limit = plan.segments
      end

      def ready? = @progress.nil?

      def condemned? = @progress == CONDEMNED

      def ready = Header.new(plan, id, ttl, nil)

      def condemned = Header.new(plan, id, ttl, CONDEMNED)

      def advanced = Header.new(plan, id, ttl, @progress + 1)

      def shard_bytes = plan.to_h[:bytesize] / shard_count

      def bits_end = Layout::BITS_AT + shard_bytes

      def bytes = [MAGIC, VERSION, ready? ? 1 : 0, id, @progress || 0, ttl, plan.header].pack(Layout::HEADER_FIELDS)

      # The first bytes, which tell the filter and whether it is ready.
      def stamp = bytes[0, Layout::PROGRESS_AT]

      # The stamp and the progress: all that ever changes in a header.
      def state = bytes[0, Layout::TTL_AT]

      def check_agrees(request, wanted_ttl)
        request.check(plan)
        return if wanted_ttl.zero? || wanted_ttl == ttl

        raise IncompatibleError, "the stored filter has #{ttl.zero? ? "no ttl" : "ttl #{ttl / 1e3}"}"
      end
    end
    private_constant :Header
  end
end
