# frozen_string_literal: true

class BloomFilter
  module CLI
    # What info and size print.
    module Report
      module_function

      def of_filter(filter)
        facts = Native.plan(filter).to_h
        facts.delete(:window) unless facts[:kind] == :expiring
        facts.delete(:on_full) if facts[:kind] == :scalable || !facts[:capacity]
        facts.merge(%i[fill_ratio approximate_count false_positive_rate].to_h { [_1, filter.public_send(_1)] })
      end

      def of_plan(plan)
        facts = plan.to_h.slice(:capacity, :error_rate, :m, :k, :bytesize)
        facts.merge(bits_per_key: facts[:m].fdiv(facts[:capacity]).round(2))
      end

      def print(facts, json:)
        return Streams.print(facts.compact.map { |name, value| line(name, value) }.join) unless json

        require "json"
        Streams.print("#{JSON.generate(facts)}\n")
      end

      def line(name, value)
        text = value.is_a?(Float) ? format("%.6g", value) : value.to_s
        text += format(" (%.1f MB)", value / 1e6) if name == :bytesize && value >= 100_000
        "#{"#{name}:".ljust(21)}#{text}\n"
      end
    end
  end
end
