# frozen_string_literal: true

require_relative "batches"

class BloomFilter
  # The batches of a filter in memory or in a file, which run natively.
  module LocalBatches
    include Batches

    # Collections that hand out finished keys. Any other +each+ may block, raise or look at the
    # filter, so its keys are taken one at a time.
    SLICED = %w[Range Set].freeze
    SLICE = 4096
    private_constant :SLICED, :SLICE

    private

    def slice_size = SLICE

    def pick_from_array(question, keys, items, picked) = Native.pick_from_array(self, question, keys, items, picked)

    def find_each(keys) = [].tap { |found| Native.include_each(self, keys, found) }

    def pick(question, items, picked, &key_of)
      return pick_one_by_one(question, items, picked, &key_of) unless items.is_a?(Array) || sliced?(items)
      return super if key_of
      return pick_from_array(question, items, items, picked) if items.is_a?(Array)

      items.each_slice(SLICE).sum { |slice| pick_from_array(question, slice, slice, picked) }
    end

    def sliced?(items) = SLICED.include?(items.class.name)

    def pick_one_by_one(question, items, picked)
      count = 0
      Arguments.enumerable(items).each do |item|
        count += 1 if Native.pick_one(self, question, block_given? ? yield(item) : item, item, picked)
      end
      count
    end

    def pick_lines(question, reader, into)
      return super if @bloom_hash
      return write_lines(question, reader, into) if into

      reader.sum { Native.pick_lines(self, question, reader.splitter, nil) }
    end

    # The lines before an error were added, so they are owed to +into+.
    def write_lines(question, reader, into)
      text = String.new
      reader.sum do
        Native.pick_lines(self, question, reader.splitter, text)
      ensure
        into.write(text) unless text.empty?
        text.clear
      end
    end

    def yield_lines(question, reader, &)
      @bloom_hash ? super : Native.yield_lines(self, question, reader.splitter, reader.encoding, &)
    end
  end
  private_constant :LocalBatches
end
