# frozen_string_literal: true

%w[dice keys document calls script clock exact one_at_a_time reference line_call handle worker places run]
  .each { require_relative _1 }

module Model
  # Runs scripts in the model and in every place, and compares their answers.
  class Checker
    # Any other error is a fault, even if every place raises it.
    ERRORS = [Stop, TypeError, BloomFilter::FullError, BloomFilter::FormatError, BloomFilter::Error].freeze

    Fault = Struct.new(:place, :call, :expected, :answer)

    def initialize(directory)
      @directory = directory
      @clock = Clock.new(directory)
      @server = @clock.start_redis
      @client = Redis.new(url: @server.url)
    end

    def stop
      @client.close
      @server.stop
    end

    # Describes the script's first wrong answer, or returns nil.
    def check(script)
      fault = first_fault(script, [InMemory, InFile, *(InRedis if script.fits_redis?)])
      describe(script, shrink(script, fault)) if fault
    end

    private

    def first_fault(script, places)
      expected = answers(script, InModel).last
      call, answer = expected.find { |_, answer| forbidden?(answer) }
      return Fault.new(InModel, call, "what the docs allow", answer) if call

      places.lazy.filter_map { disagreement(script, _1, expected) }.first
    end

    def forbidden?(answer) = [answer].flatten.grep(Failure).any? { !ERRORS.include?(_1.type) }

    def disagreement(script, type, expected)
      place, answers = answers(script, type)
      (call, right), index = place.binding_answers(expected).find { |(_, answer), at| answer != answers.dig(at, 1) }
      Fault.new(type, call, right, answers.dig(index, 1)) if call
    end

    def answers(script, type)
      @clock.now = Clock::START
      Dir.mktmpdir("run", @directory) do |directory|
        place = type.new(script, @clock, directory, *([@client] if type == InRedis))
        [place, Timeout.timeout(3 * Processes::PATIENCE) { Run.new(place).answers(script.calls) }]
      end
    end

    # Drops every call that the fault does not need.
    def shrink(script, fault)
      [script.calls, *script.calls.map(&:meanwhile)].each do |calls|
        (calls.size - 1).downto(0) do |index|
          dropped = calls.delete_at(index)
          smaller = first_fault(script, [fault.place] - [InModel])
          smaller&.call.equal?(fault.call) ? fault = smaller : calls.insert(index, dropped)
        end
      end
      fault
    end

    def describe(script, fault)
      <<~TEXT
        #{fault.place}, #{script.kind}, #{script.keywords}, populated with #{script.first_keys}
        #{script.calls.join("\n")}
        The call #{fault.call.name} should give #{fault.expected.inspect}
        but gave #{fault.answer.inspect}
      TEXT
    end
  end
end
