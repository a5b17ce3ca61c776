# frozen_string_literal: true

require_relative "support/redis_server"

# Debian's Sidekiq is installed for Debian's Ruby.
RSpec.describe "The Sidekiq example", :slow, unless: ENV.key?("SECOND_RUBY") do
  let(:example) { "#{Helpers::ROOT}/examples/sidekiq_once.rb" }
  let(:app) { "#{__dir__}/support/sidekiq_app.rb" }
  let(:server) { RedisServer.new }
  let(:window) { 600 }
  let(:workers) { [] }
  let(:environment) do
    { "REDIS_URL" => server.url, "WINDOW" => window.to_s, "LEASE" => "2", "RUBYLIB" => "#{Helpers::ROOT}/lib" }
  end

  after do
    stop_worker(:KILL) until workers.empty?
    server.stop
  end

  def start_worker(threads)
    workers << spawn(environment, "sidekiq", "-c", threads.to_s, "-t", "1", "-r", app, %i[out err] => File::NULL)
  end

  def stop_worker(signal) = workers.pop.then { |pid| Process.kill(signal, pid) && Process.wait(pid) }

  def enqueue(*arguments) = expect(system(environment, *Helpers::RUBY, *arguments, err: File::NULL)).to(be(true))

  # A worker thread blocks on the queue only when it has no job. Sidekiq's own retries would wait for 15 seconds.
  def wait_until_idle(threads)
    RedisServer.wait_until do
      server.call(:zrange, "retry", 0, -1).each { server.call(:zadd, "retry", "xx", 0, _1) }
      server.call(:info, :clients).include?("blocked_clients:#{threads}") &&
        server.call(:exists, "queue:default", "schedule", "retry").zero?
    end
  end

  def runs = server.call(:mget, "started", "finished").map(&:to_i)

  def finished(threads = 1)
    RedisServer.wait_until { runs.last.positive? }
    wait_until_idle(threads)
    runs
  end

  describe "with a short window" do
    let(:window) { 6 }

    it "runs each job once in each of several windows, in two processes" do
      users = keys(200, "user")
      2.times { start_worker(3) }
      wait_until_idle(6)
      2.times do |round|
        sleep 1.5 * window unless round.zero?
        enqueue(example, *users.flat_map { [_1] * 3 })
        wait_until_idle(6)
        expect(server.call(:lpop, "digests sent", 900)).to match_array users
      end
    end
  end

  it "runs a job again that ActiveJob has discarded" do
    start_worker(1) && enqueue(app, "RailsJob", "is discarded")
    expect(finished).to eq [2, 1]
  end

  %w[PlainJob RailsJob].each do |type|
    it "skips the second of two alike #{type}s" do
      start_worker(2) && enqueue(app, type, "works")
      expect(finished(2)).to eq [1, 1]
    end

    it "finishes a #{type} that has failed" do
      start_worker(1) && enqueue(app, type, "fails")
      expect(finished).to eq [2, 1]
    end

    { TERM: "is stopped at a deploy", KILL: "is killed" }.each do |signal, how|
      it "finishes a #{type} whose worker #{how}" do
        start_worker(1) && enqueue(app, type, "hangs")
        RedisServer.wait_until { runs.first == 1 }
        server.call(:del, "queue:default")
        stop_worker(signal) && start_worker(1)
        expect(finished).to eq [2, 1]
      end
    end
  end
end
