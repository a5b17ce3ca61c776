# frozen_string_literal: true

RSpec.describe BloomFilter, "in a forked child" do
  let!(:path) { path_to("seen.bloom") }

  # As a daemon does. It gives the numbers to files of its own, and returns those.
  def trade_descriptors_for_files(text)
    ours = Dir["/dev/fd/*"].select { File.identical?(_1, path) }.map { File.basename(_1).to_i }
    ours.map do |number|
      File.write(name = path_to("data#{number}"), text)
      IO.for_fd(number, "r+", autoclose: false).reopen(name, "r+")
      name
    end
  end

  it "has a true count, though another thread was adding lines" do
    input = file_with(text(0...400_000))
    counts = delays(8, 0.02).map do |delay|
      filter = described_class.new(capacity: 2_000_000)
      adding = Thread.new { filter.add_lines(input) }
      sleep delay
      in_child { [filter.fill_ratio, filter.dup.fill_ratio].uniq.size }.call.tap { adding.join }
    end
    expect(counts).to all eq 1
  end

  it "works on, and touches no other file, after it has closed its descriptors" do
    filter = BloomFilter::Scalable.open(path, capacity: 100)
    daemon = in_child do
      others = trade_descriptors_for_files("mine")
      filter.merge(0...5000).close
      [others.size, others.map { File.read(_1) }.uniq, others.count { File.identical?(_1, "/dev/fd/#{_1[/\d+\z/]}") }]
    end
    count, texts, still_open = daemon.call
    expect([count, texts, still_open, filter.reject_included(0...5000)]).to match [be > 0, %w[mine], count, []]
  end

  it "is still a writer after it has closed the descriptor of its lock, and its parent has left" do
    filter = described_class.open(path, capacity: 1000) << "early"
    (closed, closer), (left, leaver) = Array.new(2) { IO.pipe }
    daemon = in_child do
      trade_descriptors_for_files("mine") && (filter << "first") && closer.write(".") && left.read(1)
      filter << "late"
      outcome { holding([], capacity: 9).save(path) }.class
    end
    closed.read(1) && filter.close
    expect(sealed?(path)).to be false
    leaver.write(".")
    expect([daemon.call, described_class.load(path).include?("late")]).to eq [IOError, true]
  end

  it "adds soundly to a file whose parent has left while the child had no descriptors" do
    filter = described_class.open(path, capacity: 1000)
    (closed, closer), (left, leaver) = Array.new(2) { IO.pipe }
    daemon = in_child do
      (filter << "early") && trade_descriptors_for_files("mine") && closer.write(".") && left.read(1)
      filter.insert("late")
    end
    closed.read(1) && filter.close
    leaver.write(".") && daemon.call
    expect(described_class.load(path).select_included(%w[early late])).to eq %w[early late]
  end

  it "does not keep the lock of a parent that is killed in an update" do
    holding(%w[a], capacity: 9).save(path)
    IO.pipe do |gate, opener|
      updating = in_child do
        described_class.update(path) do
          ObjectSpace.each_object(IO) { _1.close if _1 != gate && _1.fileno > 2 && _1.stat.pipe? rescue nil } # rubocop:disable Style/RescueModifier
          fork { gate.read && exit!(0) }
          Process.kill(:KILL, Process.pid)
        end
      end
      outcome(&updating)
      expect(in_child { described_class.update(path) { _1 << "b" }.select_included(%w[a b]) }.call).to eq %w[a b]
    ensure
      opener.close
    end
  end
end
