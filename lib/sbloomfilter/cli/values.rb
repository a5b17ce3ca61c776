# frozen_string_literal: true

require_relative "failure"

class BloomFilter
  module CLI
    # From an option's text to its value. An option whose value is an Array may be repeated.
    module Values
      SCALES = { "" => 1, "k" => 10**3, "m" => 10**6, "g" => 10**9, "b" => 10**9, "t" => 10**12 }.freeze
      SECONDS = { "s" => 1, "m" => 60, "h" => 3600, "d" => 86_400 }.freeze

      # Each of these has a method below, which gives nil for other text.
      EXPECTED = {
        capacity: "a whole number such as 50000, 10M or 1e9", error_rate: "a number such as 0.01",
        seed: "a whole number", threads: "a whole number", window: "a time such as 90s, 15m, 12h or 1d",
        key: "names or numbers from 1, with commas between them", delimiter: "one ASCII character, or \\t",
        skip: "a whole number", value: "text"
      }.freeze

      class << self
        def parse(name, text)
          return text unless EXPECTED.key?(name)

          __send__(name, text) or raise Failure, "--#{name.to_s.tr("_", "-")} must be #{EXPECTED[name]}, not #{text}"
        end

        private

        def capacity(text)
          match = /\A(\d+(?:_\d+)*(?:\.\d+)?(?:e\+?\d\d?)?)([kmgbt]?)\z/.match(text.downcase) or return
          number = Rational(match[1]) * SCALES[match[2]]
          number.to_i if number.denominator == 1
        end

        def error_rate(text) = Float(text, exception: false)

        def seed(text) = Integer(text, 10, exception: false)
        alias threads seed
        alias skip seed

        def window(text) = /\A(\d+(?:\.\d+)?)([smhd])\z/.match(text)&.then { |it| Float(it[1]) * SECONDS[it[2]] }

        # A name in quotes may have commas, or be a number.
        def key(text)
          columns = "#{text},".scan(/\G(?:"((?:[^"]|"")*)"|([^,]*)),/n).map do |quoted, bare|
            quoted&.gsub('""', '"') || (bare.match?(/\A(0|[1-9]\d*)\z/) ? bare.to_i : bare)
          end
          columns unless columns.intersect?(["", 0])
        end

        def delimiter(text) = text == "\\t" ? "\t" : (text if text.bytesize == 1)

        def value(text) = [text]
      end
    end
  end
end
