# frozen_string_literal: true

require_relative "../file/sharing"
require_relative "static_build"

class BloomFilter
  # A list that never changes, in about a third less space than a Bloom filter takes. It is a bumped
  # ribbon filter, and has every call that only reads.
  #
  #   list = BloomFilter::Static.build(%w[spam.example scam.example], error_rate: 1e-9)
  #   list.include?("spam.example") # => true
  class Static < BloomFilter
    KIND = :static

    class << self
      # Makes the filter of an Enumerable's keys, or of those of a Lines or an Array of Lines. A block
      # gives each item's key. The same set of keys always gives the same bytes.
      #
      # It takes +error_rate:+, +seed:+, +ignore_case:+, +trim:+ and +threads:+. With +path:+, the filter
      # replaces that file, and is returned opened.
      def build(keys, path: nil, **options, &key_of)
        path &&= File.absolute_path(path)
        filter = StaticBuild.run(self, path, **options) { |build| build.add(keys, &key_of) }
        filter || self.open(path)
      end

      # Maps the filter at +path+. The file is never written, and +reload+ moves to a new one.
      def open(path, **options, &block)
        raise ArgumentError, "a static filter takes no populate:; build it with path:" if options[:populate]

        super(path, **options, readonly: true, &block)
      end

      # Raises ArgumentError, as the size follows from the keys.
      def size_for(**) = raise(ArgumentError, "a static filter takes about log2(1 / error_rate) bits for each key")
    end

    # Raises ArgumentError. Use +build+.
    def initialize(*, **) # rubocop:disable Lint/MissingSuper
      raise ArgumentError, "a static filter is made from all its keys at once, with #{self.class}.build(keys)"
    end
  end
end
