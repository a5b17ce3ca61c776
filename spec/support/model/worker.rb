# frozen_string_literal: true

module Model
  # A handle in a child process, which the block makes there.
  class Worker
    def initialize(&open)
      @socket, theirs = UNIXSocket.pair
      @pid = fork do
        @socket.close
        handle = Failure.of(&open)
        loop { Marshal.dump(handle.is_a?(Failure) ? handle : handle.perform(receive(theirs)), theirs) }
      ensure
        exit!
      end
      theirs.close
    end

    def perform(call)
      Marshal.dump(call, @socket)
      receive(@socket)
    end

    # It dies between two calls, with its filter open.
    def close
      Process.kill(:KILL, @pid)
      Process.wait(@pid)
      @socket.close
    end

    private

    def receive(socket) = Marshal.load(socket) # rubocop:disable Security/MarshalLoad
  end
end
