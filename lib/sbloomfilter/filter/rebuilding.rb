# frozen_string_literal: true

require_relative "filling"
require_relative "stored_kind"

class BloomFilter
  # Filling a filter afresh while it stays in use.
  module Rebuilding
    # Yields an empty filter to be filled, which then takes this one's place in every process.
    # The keywords are those of +new+, and default to the present ones. Returns self.
    #
    # Until the block returns, this filter answers, and the keys that anyone adds reach both.
    # If the block raises, or its process dies, this filter stays.
    def rebuild(**options, &block)
      raise ArgumentError, "rebuild needs a block that fills the new filter" unless block
      raise Error, "another rebuild of this filter is under way" unless try_rebuild(options, &block)

      self
    end

    private

    def rebuilding? = Native.rebuilding?(self)

    def try_rebuild(options, &)
      config = (before = filter_config).with(StoredKind.class_of(self.class::KIND), options)
      job = Native::Rebuild.new
      return false unless job.start(self, config, fresh = blank_copy)

      Filling.run(fresh, self, &)
      job.finish(self, before, fresh)
      true
    ensure
      Thread.handle_interrupt(Object => :never) { job&.stop(self, fresh) }
    end

    # It has this filter's clock, hash and subclass's state, but no cells yet.
    def blank_copy
      self.class.allocate.tap do |copy|
        instance_variables.each { |name| copy.instance_variable_set(name, instance_variable_get(name)) }
      end
    end
  end
end
