# frozen_string_literal: true

class BloomFilter
  class Redis
    # What differs between the Redis clients, their pools and their wrappers. It loads none of them.
    module Clients
      # The classes that keep commands for later, in redis-rb and in redis-client.
      QUEUE = /\ARedis(Client)?::.*(Pipeline|Multi|Transaction)/
      # The base classes of their errors. Any other exception is the caller's, such as a timeout.
      ERRORS = %w[Redis::BaseError RedisClient::Error].freeze
      # A server that says one of these may still answer a query.
      REFUSAL = /\b(OOM|NOPERM|READONLY|MISCONF|NOREPLICAS)\b|executing the script can't|ACL failure/

      class << self
        def check(client)
          refuse_queue if queue?(client)
          return if pool_wrapper?(client) || namespace?(client)
          # ActiveSupport gives every object a +with+, so that alone proves nothing.
          return if client.respond_to?(:with) && (client.respond_to?(:call) || client.method(:with).owner != Object)

          raise TypeError, "expected a Redis client or a pool of them, not #{client.class}"
        end

        # Yields a bare connection, and the prefix that redis-namespace would give its keys.
        # That gem passes +with+ and +call+ through as they are, with no prefix.
        def check_out(client, prefix = "", &block)
          if namespace?(client)
            refuse_queue if queue?(client.redis)
            namespace = client.namespace
            check_out(client.redis, namespace ? "#{namespace}:#{prefix}" : prefix, &block)
          else
            client.with { |inner| namespace?(inner) ? check_out(inner, prefix, &block) : yield(inner, prefix) }
          end
        end

        # A callable that sends a command now, to a primary, and returns its reply. A cluster client
        # that may use replicas sends them every script, unless that is in a pipeline (redis-rb 4) or
        # a transaction (redis-cluster-client).
        def sender(connection)
          driver = driver_of(connection)
          batch = way_to_primary(driver)
          swaps = connection.respond_to?(:_client)
          lambda do |command|
            driver_of(connection) if swaps && !connection._client.equal?(driver)
            batch ? connection.public_send(batch) { |queue| queue.call(*command) }&.first : connection.call(*command)
          end
        end

        # The replies to commands for any keys, or nil if this client has to send them one by one.
        def pipeline(connection, commands)
          driver = driver_of(connection)
          return if way_to_primary(driver)

          connection.pipelined { |pipeline| commands.each { |command| pipeline.call(*command) } }
        end

        def cluster?(connection) = driver_of(connection).class.name.to_s.include?("Cluster")

        # A callable that opens another connection like this one, or nil if there is no known way.
        def connector(connection)
          return copier(connection, driver_of(connection)) if defined?(::Redis) && connection.is_a?(::Redis)
          return unless connection.class.name.to_s.include?("RedisClient") && connection.respond_to?(:config)

          config = connection.config
          -> { config.new_client }
        end

        # Returns nil if the client or the server fails.
        def attempt
          yield
        rescue StandardError => e
          raise unless e.is_a?(Error) || e.class.ancestors.any? { ERRORS.include?(_1.name) }
        end

        def refused?(error) = REFUSAL.match?(error.message)

        def out_of_memory?(error) = error.message.match?(/\bOOM\b/)

        # A proxy can hide that it stands for a cluster.
        def cross_slot?(error) = error.message.include?("CROSSSLOT")

        private

        # In redis-rb 4, +select+ changes the driver's database, which a copy does not get.
        def copier(connection, driver)
          database = driver.db if driver.respond_to?(:db=)
          -> { connection.dup.tap { |copy| copy._client.db = database if database } }
        end

        def way_to_primary(driver) = old_cluster?(driver) ? :pipelined : (:multi if uses_replicas?(driver))

        def old_cluster?(driver) = defined?(::Redis::Cluster) && driver.instance_of?(::Redis::Cluster)

        def namespace?(client) = !pool_wrapper?(client) && client.respond_to?(:full_namespace)

        # It passes every question on to one of its connections, even +is_a?+.
        def pool_wrapper?(client)
          defined?(::ConnectionPool::Wrapper) ? (client in ::ConnectionPool::Wrapper) : false
        end

        def uses_replicas?(driver)
          driver.respond_to?(:config) && driver.config.respond_to?(:use_replica?) && driver.config.use_replica?
        end

        def queue?(object) = !pool_wrapper?(object) && QUEUE.match?(object.class.name)

        # In a block of +pipelined+ or +multi+, redis-rb 4 swaps its driver for a queue. The block
        # may be another thread's, so only what is there under the client's lock counts.
        def driver_of(connection)
          return connection unless connection.respond_to?(:_client)

          driver = connection._client
          driver = connection.__send__(:synchronize) { |locked| locked } if queue?(driver)
          queue?(driver) ? refuse_queue : driver
        end

        def refuse_queue
          raise Error, "a Redis filter needs its answers at once, so it cannot be used in multi or pipelined"
        end
      end
    end
    private_constant :Clients
  end
end
