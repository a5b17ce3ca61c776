# frozen_string_literal: true

require "digest/sha1"
require_relative "layout"
require_relative "request_ids"

class BloomFilter
  class Redis
    # A Lua script, put together from the files in lua/ and the constants that they name.
    #
    # On a cluster, a script writes only its first key, which it never deletes and makes again, so it also
    # works in a slot that is migrating. Each is safe to run twice, so a client may retry it. Each replies
    # with OK and then its answer, or with the reason why it did nothing.
    class Script
      OK = "+"
      STALE = "S"
      CONSTANTS = Layout.constants.to_h { |name| [name, Layout.const_get(name)] }
                        .merge(OK:, STALE:, LATE: "L", DAMAGED: "D")
                        .merge(IDEMPOTENCY_SECONDS: RequestIds::IDEMPOTENCY_SECONDS).freeze

      attr_reader :source, :sha

      def initialize(*parts)
        body = parts.map { |part| File.read(File.join(__dir__, "lua", "#{part}.lua"), encoding: "UTF-8") }.join
        body = body.gsub(/^ *--.*\n/, "").gsub(/\b[A-Z_]{2,}\b/) { |name| CONSTANTS[name.to_sym]&.inspect || name }
        @source = "local key, call = KEYS[1], redis.call\n#{body}"
        @sha = Digest::SHA1.hexdigest(@source).b
        freeze
      end

      LOOK = new(:now, :manifest, :look)
      SWAP = new(:expire, :manifest, :swap)
      HEARTBEAT = new(:now, :manifest, :heartbeat)

      CREATE = new(:room, :create)
      CREATE_WHOLE = new(:room, :manifest, :create_whole)
      ADVANCE_EPOCH = new(:expire, :advance_epoch)
      DROP = new(:expire, :drop)
      FILL = new(:fill)
      COUNT = new(:count)
      CLAIM = new(:now, :claim)
      EXCHANGE = new(:now, :idempotency, :exchange)

      # In the order in which the core numbers them.
      FOR_KEYS = [new(:now, :gather), new(:now, :idempotency, :write), new(:now, :idempotency, :replace)].freeze
      SHAS_FOR_KEYS = FOR_KEYS.map(&:sha).freeze
      READ_ONLY_SHAS = [LOOK, COUNT, FOR_KEYS.first].map(&:sha).freeze
      BY_SHA = [*constants.map { const_get(_1) }.grep(self), *FOR_KEYS].to_h { [_1.sha, _1] }.freeze
    end
    private_constant :Script
  end
end
