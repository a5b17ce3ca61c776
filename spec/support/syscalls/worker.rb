# frozen_string_literal: true

require "socket"

module Syscalls
  # A child process that calls the methods of a User when it is asked to, so that a crash or a hang can be reported.
  class Worker
    RECEIVE = 0xc050_2100
    ORDERLY = [SystemCallError, IOError, NoMemoryError, BloomFilter::Error].freeze

    # The child's side.
    class Server
      def initialize(socket, user)
        @socket = socket
        @user = user
      end

      def run
        Marshal.dump(Process.pid, @socket)
        loop { Marshal.dump(answer(*Marshal.load(@socket)), @socket) } # rubocop:disable Security/MarshalLoad
      ensure
        exit!(0)
      end

      def skip_syncs = Seccomp.skip(Call::SYNCS)

      def listen
        listener = Seccomp.listen_to(Call::SIGNATURES.keys)
        @socket.send_io(listener)
        IO.for_fd(listener).close
      end

      def fork_on_request
        socket, theirs = UNIXSocket.pair
        @socket.send_io(theirs)
        theirs.close
        Thread.new do
          socket.read(1)
          fork do
            @socket.close
            Server.new(socket, @user).run
          end
          socket.close
        end
      end

      private

      def answer(name, *arguments)
        (respond_to?(name) ? self : @user).public_send(name, *arguments)
        nil
      rescue Exception => e # rubocop:disable Lint/RescueException -- A Rust panic is no StandardError.
        [ORDERLY.any? { e.is_a?(_1) }, "#{steps_to(e).join(" > ")}: #{e.message} (#{e.class})"]
      end

      def steps_to(error)
        labels = Array(error.backtrace_locations).select { _1.path.match?(/(user|checks)\.rb/) }.map(&:base_label)
        labels.uniq.reverse & User.instance_methods.difference(Object.instance_methods).map(&:name)
      end
    end

    def self.start(name, user, errors)
      ours, theirs = UNIXSocket.pair
      pid = fork do
        ours.close
        GC.disable # A collection would copy the whole heap that the fork shares.
        $stderr.reopen(errors, "a")
        Server.new(theirs, user).run
      end
      theirs.close
      new(name, ours, Process.detach(pid)).tap(&:greet)
    end

    def initialize(name, socket, reaper = nil)
      @name = name
      @socket = socket
      @reaper = reaper
    end

    def greet = @pid = receive

    def ask(*message) = Marshal.dump(message, @socket)

    def to_io = @socket

    def ready?(seconds) = @socket.wait_readable(seconds)

    # Waits for the answer, and raises if that is an error. With +may_fail+, an orderly one is accepted.
    def finish(may_fail: false)
      orderly, error = receive
      raise Fault, "#{@name}: #{error}" if error && !(may_fail && orderly)
    end

    def call(*message, **options) = ask(*message).then { finish(**options) }

    # From now on, each of the process's calls on files goes to the block, on another thread, and waits for an answer.
    def trace(&)
      ask(:listen)
      @listener = @socket.recv_io
      @tracer = Thread.new { loop { next_call(&) } }
      @tracer.abort_on_exception = true
      finish
    end

    # Starts a thread that is not traced. Returns the Worker that this thread will make when that is told to `fork`.
    def future_child
      ask(:fork_on_request)
      Worker.new("the forked child", @socket.recv_io(UNIXSocket)).tap { finish }
    end

    def fork = @socket.write(".")

    # Returns once the process has given up its locks.
    def kill
      @tracer&.kill&.join
      Process.kill(:KILL, @pid) if @pid
      @reaper&.join
    rescue Errno::ESRCH
      nil # It has crashed, which its caller was told.
    ensure
      @pid = nil
      [@socket, @listener].compact.each(&:close)
    end

    private

    def receive
      raise Fault, "#{@name} hangs" unless ready?(Processes::PATIENCE)

      Marshal.load(@socket) # rubocop:disable Security/MarshalLoad
    rescue EOFError, Errno::ECONNRESET
      raise Fault, "#{@name} crashed"
    end

    def next_call
      notification = "\0".b * 80
      @listener.ioctl(RECEIVE, notification)
      call = Call.new(@listener, notification)
    rescue Errno::ENOENT, Errno::ESRCH, Errno::EINTR, EOFError
      nil # The caller is dead, or a signal made it start the call again.
    else
      yield call
    end
  end
end
