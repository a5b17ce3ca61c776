# frozen_string_literal: true

require "tempfile"

ENV.update("RBS_TEST_TARGET" => "BloomFilter::*", "RBS_TEST_LOGLEVEL" => "error",
           "RBS_TEST_OPT" => "-I #{File.expand_path("../../sig", __dir__).dump}")
require "rbs/test/setup"

# Fails each example in which a call breaks its signature.
#
# Examples pass wrong types on purpose, so wrong arguments are let off where the call refuses them
# too. A call that accepts them, or returns a wrong type, never is.
module TypeChecker
  REFUSALS = [TypeError, ArgumentError].freeze

  # Some examples make millions of calls, and checking one takes far longer than making it.
  CALLS_PER_METHOD = 100

  # A file, so that a mismatch counts in a child process too, and where the example rescues errors.
  LOG = Tempfile.create("mismatches", mode: File::APPEND).tap { |file| File.unlink(file.path) && file.sync = true }

  @calls = Hash.new(0)

  class << self
    def due?(method) = (@calls[method] += 1) <= CALLS_PER_METHOD

    def take_mismatches
      @calls.clear
      LOG.tap(&:rewind).readlines(chomp: true).uniq.tap { LOG.truncate(0) }
    end
  end

  def call(receiver, trace)
    super if TypeChecker.due?([self_class, trace.method_name])
  rescue RBS::Test::Tester::TypeError => e
    raised = trace.method_call.exception if trace.method_call.exception?
    LOG.puts(e.message[0, 300]) unless REFUSALS.any? { |refusal| raised.is_a?(refusal) }
  end

  # RBS takes a private constant for a class that does not exist.
  module PrivateConstants
    def get_class(name) = super || name.to_s.split("::").drop(1).reduce(Object) { _1.module_eval(_2) }
  end
end

RBS::Test::Tester::MethodCallTester.prepend(TypeChecker)
RBS::Test::TypeCheck.prepend(TypeChecker::PrivateConstants)

require "sbloomfilter"

# RBS wraps a class's methods at the end of its body, and these have none in Ruby.
class BloomFilter
  module Native
    class Pipeline; end
    class Builder; end
    class Estimate; end
    class Transaction; end
  end
end

RSpec.configure do |config|
  config.after { TypeChecker.take_mismatches.then { expect(_1).to be_empty, _1.join("\n") } }
end
