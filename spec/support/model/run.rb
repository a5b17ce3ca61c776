# frozen_string_literal: true

module Model
  # Makes a script's calls in one place. A handle is opened at its first call, and again after it was closed.
  class Run
    def initialize(place)
      @place = place
      @handles = {}
      @answers = []
    end

    # Each call with its answer, in the order in which they returned.
    def answers(calls)
      @place.create
      calls.each { perform(_1) }
      @answers
    ensure
      close
    end

    private

    def perform(call)
      answer = Failure.of do
        next send(call.name, **call.arguments).then { nil } unless call.handle

        (@handles[call.handle] ||= @place.handle(call.handle)).perform(call) { call.meanwhile.each { perform(_1) } }
      end
      @answers << [call, answer]
    end

    def close(names: @handles.keys) = names.each { @handles.delete(_1)&.close }

    def tick(seconds:) = @place.tick(seconds)

    def deploy(keys:) = @place.deploy(keys)

    def abandon_rebuild = @place.abandon_rebuild

    def restart
      close
      @place.restart
    end
  end
end
