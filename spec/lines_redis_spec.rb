# frozen_string_literal: true

require_relative "support/redis_context"

RSpec.describe BloomFilter::Redis, "#add_lines" do
  include_context "with a Redis server"

  describe "when one shard of several is full" do
    let(:filter) { described_class.new(client, "seen", capacity: 200_000, error_rate: 1e-18) }
    let(:count) { 240_000 }
    let(:into) { StringIO.new }

    def fill(source, **options)
      expect { filter.add_lines(source, into:, claim: true, **options) }.to raise_error(BloomFilter::FullError)
    end

    def written = into.string.lines.map(&:to_i)

    it "writes just the lines that it has claimed, which are not the first ones" do
      fill(file_with(text(1..count)))
      expect(written == filter.select_included(1..count)).to be true
      expect(written.size).to eq(filter.num_set).and be < written.last
    end

    it "writes no line that it has no room for, unless it claims them" do
      io = StringIO.new(text(1..count))
      2.times { expect { filter.add_lines(io, into:) }.to raise_error(BloomFilter::FullError) }
      expect(written == filter.select_included(1..count)).to be true
      expect([written.size, io.gets.to_i]).to match [written.last, written.last + 1]
    end

    it "goes on with the other lines, and writes each once" do
      File.open(file_with(text(1..count))) do |file|
        2.times { fill(file) }
        filter.on_full = :grow
        filter.add_lines(file, into:, claim: true)
      end
      expect([written.sort == [*1..count], filter.num_set]).to eq [true, count]
    end

    it "calls none of them a repeat when it goes on" do
      io = StringIO.new(text(["id,name", *(1..count).map { "#{_1},x" }, ",none", "1,again"]))
      fill(io, repeated: true, format: :csv, key: "id")
      filter.on_full = :grow
      filter.add_lines(io, into:, claim: true, repeated: true, format: :csv, key: "id")
      expect(into.string).to eq "id,name\n1,again\n"
    end
  end

  it "gives the block a line that was added while an interrupt came" do
    filter = described_class.new(client, "seen", capacity: 10_000, error_rate: 1e-9)
    io = StringIO.new(text(keys(3000)))
    taken = []
    delays(30, 0.002).each do |delay|
      Thread.handle_interrupt(Interrupt => :never) do
        cut = Thread.new(Thread.current) { |caller| sleep(delay) && caller.raise(Interrupt) }
        Thread.handle_interrupt(Interrupt => :on_blocking) { filter.add_lines(io) { taken << _1 } && sleep }
      rescue Interrupt
        cut.join
      end
    end
    filter.add_lines(io) { taken << _1 }
    expect(taken).to eq keys(3000)
  end

  it "gives a block few round trips for many lines that it does not get" do
    filter = described_class.new(client, "seen", capacity: 10_000, error_rate: 1e-9).merge(1..5000)
    @server.call(:config, :resetstat)
    expect { |block| filter.add_lines(StringIO.new(text(1..5001)), &block) }.to yield_successive_args("5001")
    expect(@server.call(:info, :commandstats).scan(/cmdstat_evalsha\w*:calls=(\d+)/).flatten.sum(&:to_i)).to be < 100
  end
end
