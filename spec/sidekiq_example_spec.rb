# frozen_string_literal: true

require_relative "support/redis_server"

# Debian's Sidekiq is installed for Debian's Ruby.
RSpec.describe "The Sidekiq example", :slow, unless: ENV.key?("SECOND_RUBY") do
  let(:example) { "#{Helpers::ROOT}/examples/sidekiq_once.rb" }
  let(:server) { RedisServer.new }
  let(:window) { 4 }
  let(:environment) { { "REDIS_URL" => server.url, "WINDOW" => window.to_s, "RUBYLIB" => "#{Helpers::ROOT}/lib" } }
  let!(:workers) { Array.new(2) { spawn(environment, "sidekiq", "-c", "3", "-r", example, %i[out err] => File::NULL) } }

  after do
    workers.each { |pid| Process.kill(:KILL, pid) && Process.wait(pid) }
    server.stop
  end

  # A worker thread blocks on the queue only when it has no job.
  def idle? = server.call(:info, :clients).include?("blocked_clients:6") && server.call(:llen, "queue:default").zero?

  def digests_after_enqueueing(users)
    expect(system(environment, *Helpers::RUBY, example, *users, err: File::NULL)).to be true
    RedisServer.wait_until { idle? }
    server.call(:lrange, "digests sent", 0, -1).tap { server.call(:del, "digests sent") }
  end

  it "runs each job once in each of several windows, in two processes" do
    users = keys(200, "user")
    RedisServer.wait_until { idle? }
    3.times do |round|
      sleep 1.5 * window unless round.zero?
      expect(digests_after_enqueueing(users.flat_map { [_1] * 3 })).to match_array users
    end
  end
end
