# frozen_string_literal: true

RSpec.describe BloomFilter, "#save, cut short or overtaken" do
  let!(:path) { path_to("filter.bloom") }
  let!(:filters) { %w[one other].map { |key| holding([key], capacity: 3_000_000).save(path) } }
  let(:filter) { filters.first }

  def save_next(round) = filters[round % 2].save(path)

  def expect_a_whole_file = expect(filters).to(include(described_class.load(path)))

  it "leaves the old file or the new after kill -9, and cleans up the next time" do
    temp_files = delays(15).map do |delay|
      kill_after(delay) { |pipe| (0..).each { |round| pipe.write(".") && save_next(round) } }
      expect_a_whole_file
      Dir.children(directory).size - 1
    end
    filter.save(path)
    expect([temp_files.max, Dir.children(directory)]).to eq [1, %w[filter.bloom]]
  end

  it "shows readers a whole file while it is stopped, and keeps its temporary file from other saves" do
    others = []
    while_stopped(10, method(:save_next)) do
      expect_a_whole_file
      others << Thread.new { filter.save(path) }.tap { _1.join(0.03) }
    end
    others.each(&:join)
    expect_a_whole_file
    expect(Dir.children(directory)).to eq %w[filter.bloom]
  end

  it "leaves a whole file, no temporary file and no lock after a timeout" do
    delays(15).each do |delay|
      time_out(delay) { 2.times { save_next(_1) } }
      expect(Dir.children(directory)).to eq %w[filter.bloom]
      expect(filters).to include(in_child { described_class.open(path, &:dup) }.call)
    end
  end

  it "saves in a trap that interrupts a save, and is not undone by that one" do
    saving = in_child do
      saved = []
      lost = []
      with_signals(20, ->(index) { saved << index if filter.add(index).save(path) }) do
        filter.save(path)
        lost |= saved.dup - described_class.load(path).select_included(0...20)
      end
      lost
    end
    expect(saving.call).to be_empty
  end

  it "keeps a key that was added before a save that returned, while another thread autosaves" do
    autosave = Thread.new { loop { filter.save(path) } }
    lost = delays(25, 0.005).each_with_index.reject do |delay, key|
      filter.add(key).save(path)
      Array.new(3) { sleep(delay) && described_class.load(path).include?(key) }.all?
    end
    expect(lost).to be_empty
  ensure
    autosave.kill.join
  end
end
