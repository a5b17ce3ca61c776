# frozen_string_literal: true

RSpec.describe BloomFilter, "short of memory" do
  it "counts all of a filter's tables against the memory" do
    memory = File.read("/proc/meminfo")[/\d+/].to_i * 1024
    expect { BloomFilter::Expiring.new(capacity: memory / 3, window: 1) }.to raise_error(ArgumentError, /memory/)
  end

  it "lives when the system refuses the memory" do
    code = "begin; BloomFilter.new(2**34); rescue NoMemoryError => e; print e.message; end"
    expect(script(code, rlimit_as: 2**31)).to match(/failed to allocate/)
  end

  describe "under ulimit -v" do
    let(:program) do
      <<~'RUBY'
        filter = BloomFilter.new(capacity: 1e6).save("saved")
        call = eval("-> { #{ARGV[0]} }")
        # Ruby itself can spin for ever if it has no room for an object while it raises.
        $keeps_pages = Array.new(200_000) { +"" }.each_slice(100).map(&:first)
        GC.start
        endings = [0, 128, 256, 512, 1024, 2048, 2304, 3072, 4096, 8192, 12_000, 900_000].map do |spare_kb|
          pid = fork do
            used_kb = File.read("/proc/self/status")[/VmSize:\s+(\d+)/, 1].to_i
            Process.setrlimit(:AS, (used_kb + spare_kb) * 1024, Process::RLIM_INFINITY)
            call.call
            exit!(0)
          rescue NoMemoryError, Errno::ENOMEM, BloomFilter::FormatError => e
            Process.setrlimit(:AS, Process::RLIM_INFINITY)
            exit!(e.message.match?(/memory|allocate/) ? 1 : 2)
          end
          Process.wait2(pid).last.then { |status| status.exitstatus || Signal.signame(status.termsig) }
        end
        print endings.uniq.join(" ")
      RUBY
    end

    def expect_an_error_and_then_success(call)
      expect(script(program, call, chdir: directory, rlimit_core: 0, rlimit_cpu: 10).split).to contain_exactly("1", "0")
    end

    { "short lines" => -> { text(1..200_000) }, "empty lines" => -> { "\n" * 2_000_000 },
      "one long line" => -> { "x" * 20_000_000 },
      **Helpers::COMPRESSORS.to_h { |name| [name, -> { compress(name, text(1..100_000)) }] } }.each do |name, input|
      it "raises, and never aborts, on #{name}" do
        file_with(instance_exec(&input), "input")
        expect_an_error_and_then_success('filter.add_lines("input") + filter.select_lines("input") { nil }')
      end
    end

    ['filter.save("copy") && filter.to_bytes', 'BloomFilter.load("saved") | filter',
     'BloomFilter.open("saved", readonly: true, &:dup)',
     "Array.new(30_000).map! { BloomFilter.new(capacity: 100) }",
     "BloomFilter::Scalable.new(error_rate: 1e-9).add_all(1..500_000)"].each do |call|
      it("raises, and never aborts, in #{call}") { expect_an_error_and_then_success(call) }
    end
  end
end
