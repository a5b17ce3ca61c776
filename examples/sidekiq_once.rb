# frozen_string_literal: true

# Skips a Sidekiq or ActiveJob job if one with the same class and arguments has succeeded lately.
#
#   REDIS_URL=redis://127.0.0.1:6379 sidekiq -r ./examples/sidekiq_once.rb   # as many as you like
#   REDIS_URL=redis://127.0.0.1:6379 ruby examples/sidekiq_once.rb ann bob ann
#
# WINDOW gives the seconds for which a job is remembered, and LEASE those for which one may run.

require "digest/sha2"
require "sbloomfilter"
require "securerandom"
require "sidekiq"

# A job is marked only after it has succeeded, so one that fails or is stopped runs again.
#
# It can therefore run twice: if its worker stops between the work and the mark, or if it takes longer than the lease.
# Sidekiq itself loses a job whose worker is killed in the instant between taking it and calling this.
class OncePerWindow
  def initialize(done, lease)
    @done = done
    @lease = lease
  end

  def call(_worker, job, _queue, &work)
    key = key_of(job)
    return if @done.include?(key)

    copy = schedule_copy(job)
    with_lock(key) do
      @done << key if !@done.include?(key) && succeeds?(job, &work)
    ensure
      # Sidekiq retries a job that has failed, and puts back one that a deploy has stopped.
      Sidekiq.redis { |redis| redis.zrem("schedule", copy) }
    end
  end

  private

  def key_of(job)
    JSON.generate(job["wrapped"] ? [job["wrapped"], job["args"].first["arguments"]] : job.values_at("class", "args"))
  end

  # ActiveJob's retry_on and discard_on hide a failure from Sidekiq.
  def succeeds?(job)
    Thread.current[:active_job_succeeded] = false
    yield
    !job["wrapped"] || Thread.current[:active_job_succeeded]
  end

  # The copy brings the job back if this worker is killed, or if another one is running the same job.
  def schedule_copy(job)
    JSON.generate(job.merge("copy" => SecureRandom.hex)).tap do |copy|
      Sidekiq.redis { |redis| redis.zadd("schedule", Time.now.to_f + @lease, copy) }
    end
  end

  def with_lock(key)
    lock = "running:#{Digest::SHA256.hexdigest(key)}"
    return unless Sidekiq.redis { |redis| redis.set(lock, 1, nx: true, ex: @lease) }

    begin
      yield
    ensure
      Sidekiq.redis { |redis| redis.del(lock) }
    end
  end
end

ActiveJob::Base.after_perform { Thread.current[:active_job_succeeded] = true } if defined?(ActiveJob)

# Stands for work that should not be repeated.
class SendDigest
  include Sidekiq::Worker

  def perform(user) = Sidekiq.redis { |redis| redis.rpush("digests sent", user) }
end

Sidekiq.configure_server do |config|
  # A false positive skips a job, so the rate is tiny. With renew: false, a job that keeps coming runs again
  # once its window has passed. With populate:, the filter comes back empty if Redis is flushed.
  done = BloomFilter::Redis::Expiring.new(config.redis_pool, "jobs", window: Float(ENV.fetch("WINDOW", 86_400)),
                                                                     capacity: 100, error_rate: 1e-9, on_full: :grow,
                                                                     renew: false, populate: ->(_) {})
  config.server_middleware { |chain| chain.add(OncePerWindow, done, Integer(ENV.fetch("LEASE", 600))) }
end

Sidekiq::Client.push_bulk("class" => SendDigest, "args" => ARGV.zip) if $PROGRAM_NAME == __FILE__
