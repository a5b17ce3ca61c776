# frozen_string_literal: true

require_relative "output"

class BloomFilter
  module CLI
    # What info and size print.
    module Report
      module_function

      def of_sizing(sizing)
        size = BloomFilter.size_for(**sizing)
        { **sizing.slice(:capacity, :error_rate), **size, bits_per_key: size[:m].fdiv(sizing[:capacity]).round(2) }
      end

      def print(facts, json:)
        return Output.write(facts.compact.map { |name, value| line(name, value) }.join) unless json

        require "json"
        # JSON has no infinity, which is the count of a filter with every bit set.
        Output.write("#{JSON.generate(facts.transform_values { |value| value unless value == Float::INFINITY })}\n")
      end

      def line(name, value)
        text = value.is_a?(Float) ? format("%.6g", value) : value.to_s
        text += format(" (%.1f MB)", value / 1e6) if name == :bytesize && value >= 100_000
        "#{"#{name}:".ljust(21)}#{text}\n"
      end
    end
  end
end
