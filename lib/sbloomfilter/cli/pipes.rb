# frozen_string_literal: true

class BloomFilter
  module CLI
    # What Ruby has no methods for.
    module Pipes
      LINUX = RUBY_PLATFORM.include?("linux")
      F_SETPIPE_SZ = 1031
      WIDTH = 1 << 20

      module_function

      # Returns +io+. If it is a pipe, its two ends then wake each other 16 times less often.
      def widen(io)
        io.fcntl(F_SETPIPE_SZ, WIDTH) if LINUX && io.stat.pipe?
        io
      rescue Errno::EPERM, Errno::EBUSY, Errno::ENOMEM
        io
      end
    end
  end
end
