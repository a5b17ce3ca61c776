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

    # A cluster of one primary, which has every slot, and its replica.
    def primary_and_replica
      buses = Array.new(2) { free_port }
      primary, replica = buses.map do |bus|
        new("--cluster-enabled", "yes", "--cluster-port", bus.to_s, "--repl-diskless-sync-delay", "0")
      end
      primary.call(:cluster, :addslotsrange, 0, 16_383)
      replica.call(:cluster, :meet, "127.0.0.1", primary.port, buses[0])
      replica.follow(primary)
      [primary, replica]
    end

    # From redis-rb 5 on, the cluster client is a gem of its own.
    def cluster_client(nodes, **options)
      return Redis.new(cluster: nodes.map(&:url), **options) if Redis::VERSION < "5"

      require "redis-clustering"
      Redis::Cluster.new(nodes: nodes.map(&:url), **options)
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

  # A primary lists a replica among its slots only once that has taken a write.
  def follow(primary)
    id = primary.call(:cluster, :myid)
    self.class.wait_until { call(:cluster, :nodes).include?(id) }
    call(:cluster, :replicate, id)
    self.class.wait_until { [self, primary].all? { |node| node.call(:cluster, :info).include?("state:ok") } }
    self.class.wait_until { primary.call(:incr, "writes") && primary.listed_nodes == 2 }
  end

  protected

  def listed_nodes = call(:cluster, :slots).first.size - 2

  private

  def answers?
    call(:ping)
  rescue Redis::BaseError
    false
  end
end
