# frozen_string_literal: true

RSpec.describe BloomFilter, "when a file's only writer adds many keys" do
  # So small that two writers often meet in one cache line.
  def open_shared(&) = described_class.open(path_to("shared"), capacity: 400_000, error_rate: 1e-3, &)

  let!(:lines) { file_with(text(0...200_000) * 30) }

  def expect_all_keys_and_a_true_count(filter)
    expect(filter.reject_included(0...400_000)).to be_empty
    expect(filter.fill_ratio).to eq filter.dup.fill_ratio
  end

  it "gives the same bits and count as memory" do
    open_shared do |filter|
      local = filter.dup
      expect([filter.add_lines(lines), filter.fill_ratio, filter])
        .to eq [local.add_lines(lines), local.fill_ratio, local]
    end
  end

  it "gives the same answers, bits and count as memory for a batch" do
    open_shared do |filter|
      local = filter.dup
      batch = [*0...200_000, *100_000...300_000]
      expect([filter.add_new(batch), filter.fill_ratio, filter]).to eq [local.add_new(batch), local.fill_ratio, local]
    end
  end

  it "loses no key of a writer that comes and goes" do
    others = in_child { (200_000...400_000).each_slice(5000) { |slice| open_shared { _1.add_all(slice) } } && nil }
    open_shared { |filter| 5.times { filter.add_lines(lines) } }
    expect(others.call).to be_nil
    open_shared { expect_all_keys_and_a_true_count(_1) }
  end

  it "loses no key of a child that shares its locks" do
    open_shared do |filter|
      child = in_child { filter.add_all(200_000...400_000) }
      filter.add_lines(lines)
      child.call
      expect_all_keys_and_a_true_count(filter)
    end
  end
end
