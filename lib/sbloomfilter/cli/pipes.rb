# frozen_string_literal: true

class BloomFilter
  module CLI
    # What Ruby has no methods for.
    module Pipes
      LINUX = RUBY_PLATFORM.include?("linux")
      F_SETPIPE_SZ = 1031
      FIONREAD = 0x541B
      WIDTH = 1 << 20
      WAITS = (0.00005..0.02)

      module_function

      # Returns +io+. If it is a pipe, its two ends then wake each other 16 times less often.
      def widen(io)
        io.fcntl(F_SETPIPE_SZ, WIDTH) if LINUX && io.stat.pipe?
        io
      rescue Errno::EPERM, Errno::EBUSY, Errno::ENOMEM
        io
      end

      # Waits until the reader has taken all that is in a pipe, and raises EPIPE if it leaves first.
      def drain(pipe)
        wait = WAITS.begin
        while unread(pipe).positive?
          # The end for writing counts as readable once it has no reader.
          raise Errno::EPIPE if IO.select([pipe], nil, nil, wait) && unread(pipe).positive?

          wait = (wait * 1.5).clamp(WAITS)
        end
      end

      def unread(pipe)
        return pipe.stat.size unless LINUX

        pipe.ioctl(FIONREAD, count = String.new)
        count.unpack1("i")
      end
    end
  end
end
