# frozen_string_literal: true

require "digest/sha1"
require_relative "layout"
require_relative "tokens"

class BloomFilter
  class Redis
    # A Lua script, put together from the files in lua/ and the constants that they name.
    #
    # Each script touches one key, which it never deletes and makes again, so it also works in a
    # slot that is migrating. Each is safe to run twice, so a client may retry it. Each replies
    # with GONE, with DAMAGED, or with OK and then its answer.
    class Script
      OK = "+"
      GONE = "G"
      DAMAGED = "D"
      CONSTANTS = Layout.constants.sort.to_h { |name| [name, Layout.const_get(name)] }
                        .merge(OK:, GONE:, DAMAGED:, RECEIPT_SECONDS: Tokens::RECEIPT_SECONDS).freeze

      attr_reader :source, :sha

      def initialize(*parts)
        body = parts.map { |part| File.read(File.join(__dir__, "lua", "#{part}.lua"), encoding: "UTF-8") }.join
        named = CONSTANTS.select { |name, _| body.match?(/\b#{name}\b/) }
        @source = "local key, #{named.keys.join(", ")} = KEYS[1], #{named.values.map(&:inspect).join(", ")}\n#{body}"
        @sha = Digest::SHA1.hexdigest(@source)
        freeze
      end

      LOOK = new(:look)
      CREATE = new(:create)
      SWAP = new(:swap)
      DELETE = new(:delete)
      READ = new(:whole, :read)
      COUNT = new(:whole, :count)
      WRITE = new(:whole, :remake, :receipts, :write)
      CLEAR = new(:whole, :remake, :receipts, :clear)
    end
    private_constant :Script
  end
end
