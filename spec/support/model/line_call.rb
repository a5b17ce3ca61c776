# frozen_string_literal: true

module Model
  # One line call, which can be made again to go on where it ended.
  class LineCall
    # What into: is given. One of its writes can fail, with nothing written.
    class Output
      attr_reader :text

      def initialize(failing_write)
        @text = "".b
        @writes_left = failing_write
      end

      def write(*strings)
        raise Stop if @writes_left && (@writes_left -= 1).zero?

        strings.sum { |string| append(string) }
      end

      def append(string) = string.bytesize.tap { @text << string.b }

      def flush = self
    end

    def initialize(place, method:, document:, source:, way:, keywords:) # rubocop:disable Metrics/ParameterLists
      @method = method
      @document = document
      @source = place.source(document, source)
      @resumable = source != :path
      @way = way
      @keywords = keywords.merge(document.keywords)
    end

    # Returns the call's result, and the lines that it picked.
    def make(filter, stop = nil, &meanwhile)
      case @way
      when :count then [Failure.of { call(filter) }]
      when :block then with_block(filter, stop, &meanwhile)
      when :into then with_output(filter, stop&.last)
      end
    end

    def resume(filter) = (make(filter) if @resumable)

    private

    def call(filter, **keywords, &block) = filter.public_send(@method, @source, **@keywords, **keywords, &block)

    def with_block(filter, stop)
      lines = []
      result = Failure.of do
        call(filter) do |line|
          lines << line.b
          yield if block_given? && lines.size == 2
          break if stop == [:break, lines.size]
          raise Stop if stop == [:raise, lines.size]
        end
      end
      [result, lines]
    end

    # The docs leave open how many lines a write has. So a call whose write failed goes on at once, and its count is
    # not compared.
    def with_output(filter, failing_write)
      into = Output.new(failing_write)
      result = Failure.of do
        call(filter, into:).then { _1 unless failing_write }
      rescue Stop
        retry
      end
      [result, picked_lines(into.text, result), *leeway(filter, result)]
    end

    # Without claim:, lines are written before they are added. This names what Redis cannot foresee then.
    def leeway(filter, result)
      return if @method != :add_lines || @keywords[:claim]
      return :no_room if result == Failure.new(BloomFilter::FullError)

      :false_positives if filter.false_positive_rate > 1e-9
    end

    # A record with no key may be written before an error, or by the next call.
    def picked_lines(output, result)
      @failed ||= result.is_a?(Failure)
      @document.without_header(@failed ? @document.without_keyless(output) : output)
    end
  end
end
