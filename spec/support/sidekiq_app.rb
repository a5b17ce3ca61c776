# frozen_string_literal: true

# The Sidekiq example, with jobs whose first run goes wrong. With arguments, it enqueues one of them.

require "active_job"
require "sidekiq/scheduled"
require_relative "../../examples/sidekiq_once"

ActiveJob::Base.queue_adapter = :sidekiq
ActiveJob::Base.logger = Logger.new(nil)
Sidekiq.options[:poll_interval_average] = 0.1
# The first poll would come after up to five seconds, and a job's copy could then outlast a short window.
Sidekiq::Scheduled::Poller.prepend(Module.new { def initial_wait = nil })

module FirstRunGoesWrong
  def perform(how)
    is_first = Sidekiq.redis { _1.incr("started") } == 1
    raise "failed" if is_first && how == "fails"
    raise IOError if is_first && how == "is discarded"

    sleep if is_first && how == "hangs"
    Sidekiq.redis { _1.incr("finished") }
  end
end

class PlainJob
  include Sidekiq::Worker
  include FirstRunGoesWrong
end

class RailsJob < ActiveJob::Base
  include FirstRunGoesWrong

  retry_on RuntimeError, wait: 0
  discard_on IOError
end

if $PROGRAM_NAME == __FILE__
  type, how = ARGV
  2.times { type == "RailsJob" ? RailsJob.perform_later(how) : PlainJob.perform_async(how) }
end
