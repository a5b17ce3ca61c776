# frozen_string_literal: true

RSpec.describe BloomFilter, "when a call is guessed from another library" do
  def expect_hint(text, &) = expect(&).to raise_error(ArgumentError, a_string_including(text))

  [BloomFilter, BloomFilter::Scalable, BloomFilter::Counting].each do |kind|
    it "shows the keywords for #{kind}.new(1000, 0.01)" do
      expect_hint("#{kind}.new(capacity: 1000, error_rate: 0.01)") { kind.new(1000, 0.01) }
    end
  end

  it "shows that an expiring filter needs a window too" do
    expect_hint("Expiring.new(capacity: 1000, window: seconds)") { BloomFilter::Expiring.new(1000) }
  end

  it "repeats only the arguments that can be a capacity or a rate" do
    expect_hint("new(capacity: 1000, window: seconds)") { BloomFilter::Expiring.new(1000, 60) }
    expect_hint("new(capacity: keys, error_rate: 0.01)") { BloomFilter::Scalable.new(0.01r) }
    expect_hint("new(capacity: keys)") { BloomFilter::Scalable.new({ capacity: 5 }) }
  end

  it "gives a path that equals the one that was opened, whatever its letters" do
    code = 'p BloomFilter.open("\u00e9", capacity: 9).path == File.expand_path("\u00e9")'
    output, = Open3.capture2({ "LC_ALL" => "C.UTF-8" }, *Helpers::RUBY, "-rsbloomfilter", "-e", code, chdir: directory)
    expect(output).to eq "true\n"
  end

  it "shows error_rate: for false_positive_rate:, wherever it is given" do
    options = { false_positive_rate: 0.001 }
    expect_hint("write error_rate: 0.001") { described_class.new(capacity: 10, **options) }
    expect_hint("write error_rate: 0.001") { described_class.new(10, **options) }
    expect_hint("write error_rate: 0.001") { described_class.open(path_to("new"), capacity: 10, **options) }
    expect_hint("write error_rate: 0.001") { BloomFilter::Static.build([], **options) }
  end

  it "shows a window for expires_in:" do
    expect_hint("write Expiring.new(capacity:, window: 60)") { described_class.new(capacity: 10, expires_in: 60) }
    expect_hint("write window: 60") { BloomFilter::Expiring.new(capacity: 10, expires_in: 60) }
  end

  it "has the path of a mapped file as it was given, and none in memory" do
    described_class.new(capacity: 10).save(path_to("real"))
    File.symlink(path_to("real"), path_to("link"))
    described_class.open(path_to("link")) { expect([_1.path, _1.dup.path]).to eq [path_to("link"), nil] }
  end
end
