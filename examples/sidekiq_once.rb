# frozen_string_literal: true

# Runs each Sidekiq job once in any window, however often it is enqueued.
#
#   REDIS_URL=redis://127.0.0.1:6379 sidekiq -r ./examples/sidekiq_once.rb   # as many as you like
#   REDIS_URL=redis://127.0.0.1:6379 ruby examples/sidekiq_once.rb ann bob ann
#
# WINDOW gives the seconds, and is a day unless it is set.

require "sbloomfilter"
require "sidekiq"

# Skips a job whose class and arguments were seen lately.
#
# A job is marked before it runs, so two workers never both run it. Sidekiq's own retry of a job
# that failed has a retry_count, and is let through.
class OncePerWindow
  def initialize(seen)
    @seen = seen
  end

  def call(_worker, job, _queue)
    yield if job.key?("retry_count") || @seen.add?([job["class"], JSON.generate(job["args"])])
  end
end

# Stands for work that must not be repeated.
class SendDigest
  include Sidekiq::Worker

  def perform(user) = Sidekiq.redis { |redis| redis.rpush("digests sent", user) }
end

Sidekiq.configure_server do |config|
  # A false positive skips a job, so the rate is tiny. The filter grows in a burst, and with
  # renew: false a job that keeps coming still runs again once its window has passed.
  seen = BloomFilter::Redis::Expiring.new(config.redis_pool, "jobs", window: Float(ENV.fetch("WINDOW", 86_400)),
                                                                     capacity: 100, error_rate: 1e-9,
                                                                     on_full: :grow, renew: false)
  config.server_middleware { |chain| chain.add(OncePerWindow, seen) }
end

Sidekiq::Client.push_bulk("class" => SendDigest, "args" => ARGV.zip) if $PROGRAM_NAME == __FILE__
