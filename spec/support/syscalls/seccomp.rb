# frozen_string_literal: true

module Syscalls
  # Has the kernel catch system calls of this thread, and of the threads and processes that it starts. A wrapper of
  # the C library would miss the calls that Rust makes directly.
  module Seccomp
    LOAD_NUMBER = [0x20, 0, 0, 0].freeze
    JUMP_IF_EQUAL = 0x15
    RETURN = 0x06
    ALLOW = 0x7fff_0000
    NOTIFY = 0x7fc0_0000
    SUCCEED = 0x0005_0000
    SET_NO_NEW_PRIVS = 38
    SET_MODE_FILTER = 1
    NEW_LISTENER = 8

    class << self
      # The numbers differ by processor, so they come from the system's headers.
      def numbers
        @numbers ||= IO.popen(%w[cc -E -dM -include sys/syscall.h -x c /dev/null], &:read)
                       .scan(/^#define __NR(?:3264)?_(\w+) (\d+)$/).to_h { |name, number| [name.to_sym, number.to_i] }
      end

      def name_of(number) = (@names ||= numbers.invert).fetch(number)

      def call(name, *arguments) = syscall(numbers.fetch(name), *arguments)

      # Each of these calls then waits for an answer through the descriptor that is returned.
      def listen_to(names) = install(names, NOTIFY, NEW_LISTENER)

      # Each of these calls then succeeds without doing anything.
      def skip(names) = install(names, SUCCEED, 0)

      # Why calls cannot be caught here, or nil.
      def obstacle
        return "Only Linux lets a process answer the system calls of another" unless RUBY_PLATFORM.include?("linux")

        numbers
        child = fork do
          exit!(listen_to([]) ? 0 : 1)
        ensure
          exit!(1)
        end
        "This kernel or emulator has no seccomp notifications" unless Process.wait2(child).last.success?
      end

      private

      def install(names, action, flags)
        tests = numbers.slice(*names).values.flat_map { [[JUMP_IF_EQUAL, 0, 1, _1], [RETURN, 0, 0, action]] }
        rules = [LOAD_NUMBER, *tests, [RETURN, 0, 0, ALLOW]]
        program = rules.map { _1.pack("SCCL") }.join
        header = [rules.size, program].pack("Sx6P")
        call(:prctl, SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        call(:seccomp, SET_MODE_FILTER, flags, [header].pack("P").unpack1("J"))
      end
    end
  end
end
