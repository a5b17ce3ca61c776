# frozen_string_literal: true

require_relative "support/command"

RSpec.describe "sbloomfilter, given what the user did not mean" do
  include Command

  before { %w[mon tue wed].each { |day| holding([day], capacity: 1000, error_rate: 1e-9).save(path_to(day)) } }

  def days_in(name) = stored(name).select_included(%w[mon tue wed])

  it "refuses a merge whose OUT was forgotten, unless forced" do
    expect_failure("mon: refusing.*--force", "merge", "mon", "tue", "wed")
    expect(days_in("mon")).to eq %w[mon]
    run("merge", "--force", "mon", "tue", "wed")
    expect(days_in("mon")).to eq %w[tue wed]
  end

  it "refuses a merge over a filter of another size or kind" do
    [BloomFilter.new(99), BloomFilter::Scalable.new].each do |other|
      other.add("mon").save(path_to("out"))
      expect_failure("out: refusing.*--force", "merge", "out", "mon", "tue")
      expect(stored("out")).to eq other
    end
  end

  it "merges over an OUT that loses no key" do
    file_with("", "all")
    [%w[mon tue], %w[mon tue], %w[mon tue wed]].each { |days| run("merge", "all", *days) }
    expect(days_in("all")).to eq %w[mon tue wed]
  end

  it "refuses to build from no lines over a filter with keys, unless forced" do
    [[], [file_with("")]].each { |input| expect_failure("mon: refusing.*no lines.*--force", "build", "mon", *input) }
    expect(days_in("mon")).to eq %w[mon]
    run("build", "--force", "mon")
    run("build", "tue", input: "wed\n")
    expect([days_in("mon"), days_in("tue")]).to eq [[], %w[wed]]
  end

  it "overwrites no other sort of file, even when forced" do
    file_with("precious\n", "notes")
    [%w[build --force notes], %w[merge --force notes mon]].each { expect_failure("notes: .*not a Bloom filter", *_1) }
    expect(File.read(path_to("notes"))).to eq "precious\n"
  end

  it "names a filter that is given as text, and merge" do
    [%w[add mon tue], ["check", "mon", "tue", file_with("mon\n")], %w[build mon tue], %w[count tue]].each do |arguments|
      expect_failure("tue: .*Bloom filter.*merge", *arguments)
    end
    expect(stored("mon")).to have_attributes(approximate_count: 1)
  end

  Helpers::COMPRESSORS.each do |format|
    it "counts the lines of #{format} data, piped or under any name, and refuses half of it" do
      bytes = compress(format, text(1..100_000))
      expect([run("count", input: bytes), run("count", file_with(bytes, "numbers"))]).to all eq "100000\n"
      expect_failure("standard input: .*#{format}.*truncated", "count", input: bytes[0, bytes.size / 2])
    end
  end

  it "gives the next step for a missing filter, and for an option that a stored one lacks" do
    expect_failure("thu: No such file.*build", "add", "thu")
    expect_failure("mon: .*no window; leave out --window", "uniq", "--state", "mon", "--window", "1d")
  end

  it "fails and leaves nothing behind at the limit on a file's size" do
    [%w[build big], %w[uniq --state big]].each do |arguments|
      _, errors, status = Open3.capture3(*command, *arguments, "--capacity", "1M",
                                         stdin_data: "a\n", chdir: directory, rlimit_fsize: 100_000)
      expect([errors, status.exitstatus, Dir.children(directory).sort]).to match [/too large/, 2, %w[mon tue wed]]
    end
  end

  it "names a zip or a Parquet file" do
    expect_failure("data: .*zip", "count", file_with("PK\x03\x04\x14\0\n", "data"))
    expect_failure("standard input: .*Parquet", "uniq", input: "PAR1\x15\x04\n")
  end

  it "counts lines that end in CR, and short lines that look like a signature" do
    expect(["a\rb\ra\r", "BZ-1001\na"].map { |input| run("count", input:) }).to all eq "2\n"
  end
end
