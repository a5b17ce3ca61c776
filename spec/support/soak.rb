# frozen_string_literal: true

# For the randomized specs in spec/soak. SEED repeats a run, and SOAK is how many seconds each file takes.
module Soak
  SECONDS = ENV.key?("SOAK") ? Float(ENV.fetch("SOAK")) : nil
  # A quick run always takes the same sample, so that it fails only for a change in the code.
  SEED = Integer(ENV.fetch("SEED") { SECONDS ? Random.rand(2**32) : 1 })

  def self.now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  def soaking? = !SECONDS.nil?

  # Yields a Random for each of +count+ seeds. A soak goes on for this example's share of the time.
  def each_seed(count = 1)
    deadline = Soak.now + (SECONDS.to_f / RSpec.world.example_count)
    (SEED..).each do |seed|
      break if seed >= SEED + count && Soak.now >= deadline

      yield Random.new(seed)
    rescue StandardError, RSpec::Expectations::ExpectationNotMetError => e
      raise e.exception("SEED=#{seed}: #{e.message}")
    end
  end
end

RSpec.configure do |config|
  config.include Soak
  config.before(:suite) { puts "SEED=#{Soak::SEED}" }
end
