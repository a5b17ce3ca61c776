# frozen_string_literal: true

require_relative "../redis_server"

module Model
  # A clock that moves only when it is told to. It is kept in a file, so that every process and a Redis server see it.
  class Clock
    START = 2_000_000_000

    def initialize(directory)
      @directory = directory
      @file = File.open(File.join(directory, "clock"), "w+b").tap { _1.sync = true }
      self.now = START
    end

    def call = @file.pread(8, 0).unpack1("q") / 1e6

    def now=(seconds)
      @file.pwrite([(seconds * 1e6).round].pack("q"), 0)
    end

    def start_redis
      environment = ENV.to_h
      library = File.join(@directory, "clock.so")
      system("cc", "-shared", "-fPIC", "-o", library, File.join(__dir__, "clock.c"), exception: true)
      ENV.update("LD_PRELOAD" => library, "CLOCK_FILE" => @file.path)
      RedisServer.new
    ensure
      ENV.replace(environment)
    end
  end
end
