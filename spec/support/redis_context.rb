# frozen_string_literal: true

require_relative "redis_server"

# One server for the group, which each example finds empty.
RSpec.shared_context "with a Redis server" do
  before(:context) { @server = RedisServer.new }
  after(:context) { @server.stop }
  before { @server.call(:flushall) }

  let(:client) { Redis.new(url: @server.url) }
end
