# frozen_string_literal: true

RSpec.describe BloomFilter, "under a fiber scheduler" do
  # Runs each sleeping fiber again, in turn, until all have ended.
  let(:scheduler) do
    Class.new do
      def initialize = @ready = []
      def fiber(&) = Fiber.new(&).tap(&:resume)
      def block(*) = raise(NotImplementedError)
      def unblock(*) = nil
      def io_wait(*) = raise(NotImplementedError)

      def kernel_sleep(*)
        @ready << Fiber.current
        Fiber.yield
      end

      def run = (@ready.shift.resume until @ready.empty?)
    end
  end
  let(:path) { path_to("filter.bloom") }

  before { directory }

  # What each of the jobs returns or raises, in a fiber of its own.
  def in_fibers(*jobs)
    in_child do
      Fiber.set_scheduler(scheduler.new)
      results = []
      jobs.each_with_index { |job, index| Fiber.schedule { results[index] = outcome(&job) } }
      Fiber.scheduler.run
      results
    end.call
  end

  def slow_update(key) = described_class.update(path) { |filter| sleep(0.01) && filter.add(key) }.size

  it "lets a second fiber wait for populate:" do
    populate = ->(filter) { sleep(0.01) && filter.add("row") }
    opening = -> { described_class.open(path, capacity: 100, populate:) { _1.include?("row") } }
    expect(in_fibers(opening, opening)).to eq [true, true]
  end

  describe ".update" do
    before { described_class.new(capacity: 1000).save(path) }

    it "lets other fibers wait" do
      expect(in_fibers(*%w[a b c].map { |key| -> { slow_update(key) } })).to contain_exactly(1, 2, 3)
    end

    it "refuses the same fiber, and one that the scheduler cannot suspend" do
      inner = [-> { slow_update("a") }, -> { Fiber.new(blocking: true) { slow_update("a") }.resume }]
      jobs = inner.map { |job| -> { described_class.update(path) { job.call } } }
      expect(in_fibers(*jobs)).to all be_a(IOError).and have_attributes(message: /updating/)
    end

    it "refuses a signal handler that interrupts another fiber" do
      signalled = lambda do
        result = nil
        trap(:USR1) { result = outcome { slow_update("b") } }
        Process.kill(:USR1, Process.pid)
        Thread.pass until result
        result
      end
      expect(in_fibers(-> { slow_update("a") }, signalled)).to match [1, be_a(IOError)]
    end
  end
end
