# frozen_string_literal: true

require "io/wait"

# Child processes, and ways to cut their work short.
module Processes
  # Only a deadlock lasts this many seconds.
  PATIENCE = 20

  Child = Struct.new(:pid, :reader) do
    # Waits for the child's value, or raises its error.
    def call
      Process.kill(:KILL, pid) unless reader.wait_readable(PATIENCE)
      bytes = reader.read.tap { reader.close }
      status = Process.wait2(pid).last
      raise "the child hung or crashed: #{status}" if bytes.empty?

      result = Marshal.load(bytes) # rubocop:disable Security/MarshalLoad
      result.is_a?(Exception) ? raise(result) : result
    end

    def to_proc = -> { call }
  end

  def in_child(&block)
    reader, writer = IO.pipe(binmode: true)
    pid = fork do
      writer.write(Marshal.dump(outcome(&block)))
    ensure
      exit!(0)
    end
    writer.close
    Child.new(pid, reader)
  end

  # Root may read and write everything.
  def in_unprivileged_child
    in_child do
      Process::UID.change_privilege(65_534) if Process.uid.zero?
      yield
    end
  end

  # Runs the block in several children, which all start at the same moment.
  def race(count)
    gate, opener = IO.pipe
    children = Array.new(count) do |index|
      in_child do
        opener.close
        gate.read
        yield index
      end
    end
    opener.close
    children.map(&:call)
  end

  # Runs the block in a child, and kills that +delay+ seconds after it first writes to its pipe.
  # Returns all that it wrote.
  def kill_after(delay)
    reader, writer = IO.pipe(binmode: true)
    pid = fork do
      yield writer
    ensure
      exit!(1)
    end
    writer.close
    written = reader.readpartial(1)
    rest = Thread.new { reader.read }
    sleep delay
    Process.kill(:KILL, pid)
    Process.wait(pid)
    written + rest.value
  end

  def delays(count, longest = 0.01) = Random.new(count).then { |random| Array.new(count) { random.rand(longest) } }

  # A child calls +work+ with 0, 1, 2 and so on. It is stopped +count+ times, to run the block.
  # Returns how many calls the child made.
  def while_stopped(count, work, &)
    IO.pipe do |gate, opener|
      child = in_child { (0..).find { |round| work.call(round).then { gate.wait_readable(0) } } + 1 }
      begin
        delays(count).each_with_index { |delay, index| sleep(delay) && stop_once(child.pid, index, &) }
      ensure
        opener.write(".")
      end
      child.call
    end
  end

  # Calls the block with 0, 1, 2 and so on, until signals have made +handler+ run +count+ times.
  # Returns how many calls it made. Use it in a child.
  def with_signals(count, handler)
    handled = 0
    sender = IO.popen([RbConfig.ruby, "--disable-gems", "-e", <<~RUBY, Process.pid.to_s], "w")
      srand(1)
      sleep(rand / 200) && Process.kill(:USR1, ARGV[0].to_i) while $stdin.getc
    RUBY
    trap(:USR1) { handler.call(handled).then { sender.write(".") if (handled += 1) < count } }
    sender.write(".")
    (0..).find { |round| yield(round).then { handled == count } } + 1
  end

  # Repeats the block until a timeout cuts it, and returns that error.
  def time_out(delay, &)
    Timeout.timeout(delay) { loop(&) }
  rescue Timeout::Error => e
    e
  end

  private

  def stop_once(pid, index)
    Process.kill(:STOP, pid)
    raise "the child ended early" unless Process.wait2(pid, Process::WUNTRACED).last.stopped?

    yield index
  ensure
    Process.kill(:CONT, pid)
  end
end
