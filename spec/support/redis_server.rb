# frozen_string_literal: true

require "fileutils"
require "redis"
require "socket"
require "tmpdir"

# A real server on a free loopback port. REDIS_SERVER names another program, such as valkey-server.
class RedisServer
  class << self
    def with(*options)
      server = new(*options)
      yield server
    ensure
      server&.stop
    end

    def free_port = TCPServer.open("127.0.0.1", 0) { |socket| socket.addr[1] }

    def wait_until
      deadline = Time.now + 30
      until yield
        raise "timed out waiting for Redis" if Time.now > deadline

        sleep 0.02
      end
    end

    # Three masters, with a third of the slots each.
    def cluster
      buses = Array.new(3) { free_port }
      nodes = buses.map { |bus| new("--cluster-enabled", "yes", "--cluster-port", bus.to_s) }
      nodes.zip((0...16_384).each_slice(5462)) do |node, slots|
        node.call(:cluster, :addslotsrange, slots.first, slots.last)
        node.call(:cluster, :meet, "127.0.0.1", nodes[0].port, buses[0])
      end
      wait_until { nodes.all? { |node| node.call(:cluster, :info).match?(/state:ok.*known_nodes:3/m) } }
      nodes
    end
  end

  attr_reader :port

  def initialize(*options)
    @port = self.class.free_port
    @directory = Dir.mktmpdir("redis")
    @options = options
    start
  end

  def start
    @pid = spawn(ENV.fetch("REDIS_SERVER", "redis-server"), "--bind", "127.0.0.1", "--port", port.to_s,
                 "--dir", @directory, "--save", "", *@options, out: File::NULL)
    self.class.wait_until { answers? }
  end

  def kill
    Process.kill(:KILL, @pid)
    Process.wait(@pid)
    @pid = nil
  end

  def stop
    kill if @pid
    FileUtils.rm_rf(@directory)
  end

  def url = "redis://127.0.0.1:#{port}"

  def call(*command)
    client = Redis.new(url:)
    client.call(*command)
  ensure
    client.close
  end

  private

  def answers?
    call(:ping)
  rescue Redis::BaseError
    false
  end
end
