# frozen_string_literal: true

RSpec.describe BloomFilter, "and the rest of its process" do
  let!(:path) { path_to("seen.bloom") }

  # Whether another thread ran during the block, which is too short for Ruby to take the GVL away.
  def lets_others_run?
    has_run = false
    gate = Queue.new
    other = Thread.new { has_run = gate.pop }
    Thread.pass until other.stop?
    gate << true
    yield
    has_run.tap { other.join }
  end

  it "lets other threads run while it checks the file that a rebuild has left" do
    described_class.open(path, capacity: 9).close
    readers = Array.new(2) { described_class.open(path, readonly: true) }.tap { _1.last.freeze }
    described_class.open(path) { |filter| filter.rebuild(capacity: 60_000_000) { _1 << "a" } }
    expect(readers.map { |reader| lets_others_run? { reader.include?("a") } }).to all be true
  end

  it "seals the file of a writer that is collected" do
    code = <<~RUBY
      Thread.new { BloomFilter.open(ARGV[0], capacity: 9) << "a" && nil }.join
      Timeout.timeout(20) { [GC.start, sleep(0.01)] until File.binread(ARGV[0], 1, 56) == "S" }
      exit!(0)
    RUBY
    ruby("-rtimeout", "-rsbloomfilter", "-e", code, path)
    expect(described_class.load(path).include?("a")).to be true
  end

  it "lets an add past threads that read lines without end" do
    input = file_with(text(0...1_000_000))
    adding = in_child do
      filter = described_class.new(capacity: 10_000_000)
      Array.new(8) { Thread.new { loop { filter.select_lines(input) } } }
      40.times { |key| sleep(0.002) && (filter << key) }
    end
    expect(adding.call).to eq 40
  end

  it "leaves the policy for huge pages as it was", :linux do
    code = <<~RUBY
      require "fiddle"
      prctl = Fiddle::Function.new(Fiddle::Handle::DEFAULT["prctl"], [Fiddle::TYPE_LONG] * 5, Fiddle::TYPE_INT)
      before = prctl.call(42, 0, 0, 0, 0)
      BloomFilter.new(capacity: 10_000_000).merge(1..100_000).dup
      p prctl.call(42, 0, 0, 0, 0) == before
    RUBY
    skip "this Ruby has no Fiddle" if ENV.key?("SECOND_RUBY")
    expect(script(code)).to eq "true\n"
  end

  describe "with a SIGBUS that is not its own", :linux do
    def after_signal(previous)
      system("cc", "-shared", "-fPIC", "-o", path_to("sigbus.so"), "#{__dir__}/support/mocks/sigbus.c", exception: true)
      code = <<~RUBY
        require #{path_to("sigbus.so").dump}
        filter = BloomFilter.open(ARGV[0], capacity: 100_000)
        2.times { Process.kill(:BUS, Process.pid) && sleep(0.02) }
        File.truncate(ARGV[0], 0)
        filter.include?("a") rescue print $!.class
      RUBY
      output, status = Open3.capture2({ "PREVIOUS" => previous }, *Helpers::RUBY, "-rsbloomfilter", "-e", code, path,
                                      rlimit_core: 0)
      [output, status.termsig]
    end

    it "calls a plain handler" do
      expect(after_signal("plain")).to eq ["handled handled BloomFilter::MissingError", nil]
    end

    it("ignores it if it was ignored") { expect(after_signal("ignore")).to eq ["BloomFilter::MissingError", nil] }

    it("dies if there was no handler") { expect(after_signal("default")).to eq ["", Signal.list.fetch("BUS")] }
  end
end
