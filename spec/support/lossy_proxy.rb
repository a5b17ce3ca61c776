# frozen_string_literal: true

require "socket"

# Stands between a client and a server on loopback, and can lose replies.
class LossyProxy
  # +server_port+ is where new connections go. Every +period+th reply is lost, if that is set.
  attr_writer :server_port, :period

  def initialize(server_port)
    @server_port = server_port
    @replies = 0
    @listener = TCPServer.new("127.0.0.1", 0)
    @thread = Thread.new { loop { relay(@listener.accept, connect) } }
  end

  def url = "redis://127.0.0.1:#{@listener.addr[1]}"

  # The block runs after the server has replied, and before the client finds its connection closed.
  def lose_next_reply(&meanwhile) = @losing = meanwhile || -> {}

  def stop
    @thread.kill.join
    @listener.close
  end

  private

  def connect
    TCPSocket.new("127.0.0.1", @server_port)
  rescue SystemCallError
    sleep 0.01
    retry
  end

  def loses? = @losing || (@period && ((@replies += 1) % @period).zero?)

  def lose
    meanwhile = @losing
    @losing = nil
    meanwhile&.call
  end

  def relay(client, server)
    Thread.new do
      loop do
        from = IO.select([client, server]).first.first
        data = from.readpartial(1 << 16)
        break lose if from == server && loses?

        (from == server ? client : server).write(data)
      end
    rescue EOFError, SystemCallError
      nil
    ensure
      [client, server].each(&:close)
    end
  end
end
