# frozen_string_literal: true

class BloomFilter
  # On any exception from +add_new+, so that keys that now test as seen are not lost to the caller.
  module NewKeys
    # The new keys that were added before the exception.
    attr_accessor :new_keys

    # Yields, and returns +list+. An exception gets what the block has appended to that.
    def self.collect(list)
      start = list.size
      begin
        yield
        list
      rescue Exception => e # rubocop:disable Lint/RescueException
        error = (e.frozen? ? e.dup : e).extend(self)
        error.new_keys = list.drop(start)
        raise error
      end
    end
  end
end
