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

    # Yields a callable that moves the keys of +key+'s slot to the next node, one by one.
    def moving_slot(nodes, key)
      slot = nodes.first.call(:cluster, :keyslot, key)
      source, target = nodes.rotate(nodes.index { |node| node.call(:keys, key).any? })
      source_id, target_id = [source, target].map { |node| node.call(:cluster, :myid) }
      target.call(:cluster, :setslot, slot, :importing, source_id)
      source.call(:cluster, :setslot, slot, :migrating, target_id)
      yield -> { source.hand_over(slot, target) }
    ensure
      [target, *nodes].each { |node| node.call(:cluster, :setslot, slot, :node, target_id) }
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

  # Kills the primary, once this replica has all its writes.
  def take_over_from(primary)
    primary.call(:client, :pause, 30_000, :write)
    self.class.wait_until { [self, primary].map { _1.call(:info, :replication)[/master_repl_offset:\d+/] }.uniq.one? }
    primary.kill
    call(:replicaof, "no", "one")
  end

  # Runs out of memory for a moment, with only these keys to give up.
  def evict(pattern)
    call(:keys, pattern).each { |key| call(:expire, key, 1000) }
    Redis.new(url:).pipelined do |pipeline|
      pipeline.config(:set, "maxmemory-policy", "volatile-random", "maxmemory", "1")
      pipeline.ping
      pipeline.config(:set, "maxmemory", "0")
    end
  end

  def hand_over(slot, target)
    while (key = call(:cluster, :getkeysinslot, slot, 1).first)
      call(:migrate, "127.0.0.1", target.port, key, 0, 5000)
    end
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
