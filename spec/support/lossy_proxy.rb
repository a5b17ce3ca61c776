# frozen_string_literal: true

require "socket"

# Stands between a client and a server on loopback, and can lose one script's reply.
class LossyProxy
  def initialize(server_port)
    @listener = TCPServer.new("127.0.0.1", 0)
    @thread = Thread.new { loop { relay(@listener.accept, TCPSocket.new("127.0.0.1", server_port)) } }
  end

  def url = "redis://127.0.0.1:#{@listener.addr[1]}"

  # The block runs after the server has replied, and before the client finds its connection closed.
  def lose_next_reply(&meanwhile) = @losing = meanwhile || -> {}

  def stop
    @thread.kill.join
    @listener.close
  end

  private

  def lose
    meanwhile = @losing
    @losing = nil
    meanwhile.call
  end

  def relay(client, server)
    Thread.new do
      loop do
        from = IO.select([client, server]).first.first
        data = from.readpartial(1 << 16)
        break lose if from == server && @losing

        (from == server ? client : server).write(data)
      end
    rescue EOFError, SystemCallError
      nil
    ensure
      [client, server].each(&:close)
    end
  end
end
