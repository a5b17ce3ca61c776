# frozen_string_literal: true

require_relative "filling"
require_relative "stored_kind"

class BloomFilter
  # Filling a filter afresh while it stays in use, in any place.
  #
  # A class that includes this has +latest_config+, and <tt>replace_filter(before, config)</tt>. That
  # yields an empty replacement, and switches to it if the block returns. Its result is +:done+,
  # +:busy+ if another rebuild is under way, or +:stale+ if the config is no longer +before+.
  module Rebuilding
    # Yields an empty filter to be filled, which then takes this one's place in every process.
    # The keywords are those of +new+, and default to the present ones. Returns self.
    #
    # Until the block returns, this filter answers, and the keys that anyone adds reach both.
    # If the block raises, or its process dies, this filter stays.
    def rebuild(**options, &block)
      raise ArgumentError, "rebuild needs a block that fills the new filter" unless block
      raise Error, "another rebuild of this filter is under way" unless try_rebuild(->(_) { options }, &block)

      self
    end

    private

    # +keywords_for+ takes the latest config, and gives nil if that needs no rebuild. False if another
    # rebuild is under way.
    def try_rebuild(keywords_for, &block)
      loop do
        before = latest_config
        keywords = keywords_for.call(before) or return true
        config = before.with(StoredKind.class_of(before.to_h[:kind]), keywords)
        outcome = replace_filter(before, config) { |replacement| Filling.run(replacement, self, &block) }
        return outcome == :done unless outcome == :stale
      end
    end

    # An object with this one's clock, hash and subclass's state, but no cells yet.
    def blank_copy(type = self.class)
      type.allocate.tap do |copy|
        instance_variables.each { |name| copy.instance_variable_set(name, instance_variable_get(name)) }
      end
    end
  end
end
