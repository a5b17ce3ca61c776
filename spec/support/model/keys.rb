# frozen_string_literal: true

module Model
  # A small set of keys, so that each comes up often, in its many spellings.
  class Keys
    include Dice

    ODD_BYTES = ["a", "b", "é", " ", "\t", "\r", "\n", "\0", "\x01", "\x1F", ",", "\"", "\\", "\xFF"].map(&:b).freeze

    # What makes two keys one, by the rules in docs/api.md.
    def self.identity(key, ignore_case: false, trim: false, **)
      (key.is_a?(Array) ? key : [key]).map do |part|
        text = (part.respond_to?(:to_str) ? part.to_str : part.to_s).b
        text = text.gsub("É".b, "é".b).downcase if ignore_case
        trim ? text.gsub(/\A\s+|\s+\z/, "") : text
      end
    end

    def initialize(random, count)
      @random = random
      @keys = Array.new(count) { |index| Array.new(pick(1, 1, 2)) { text(index) } }
    end

    # A key as an Array of Strings.
    def parts(count = nil)
      parts = @keys.sample(random: @random)
      (count ? parts.cycle.first(count) : parts).map { vary(_1) }
    end

    def one
      key = parts.map { retype(_1) }
      key.one? ? pick(key, key.first, key.first) : key
    end

    def some(most = 30) = Array.new(@random.rand(0..most)) { one }

    def all = @keys

    private

    def text(index)
      odd = Array.new(@random.rand(4)) { pick(*ODD_BYTES) }.join
      pick(index.to_s, "key#{index}", index.to_s.ljust(@random.rand(140), "y"), odd, odd + index.to_s).b
    end

    def vary(text) = pick(*[text] * 6, text.gsub("é".b, "É".b).upcase, " ".b + text, text + "\t".b)

    def retype(text)
      return text.to_i if text == text.to_i.to_s && pick(true, false)

      pick(text, text.dup.force_encoding("UTF-8"), text.to_sym, Helpers::Stringish.new(text))
    end
  end
end
