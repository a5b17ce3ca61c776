# frozen_string_literal: true

RSpec.describe "The examples" do
  def example(name, *arguments, **options) = ruby("#{Helpers::ROOT}/examples/#{name}.rb", *arguments, **options)

  it "word_check tells a false positive from a word" do
    require "digest/md5"
    words = keys(60, "w")
    bits = words.flat_map { |word| Digest::MD5.digest(word).bytes.first(4) } + Digest::MD5.digest("its").bytes.first(4)
    lucky, absent = keys(200, "x").partition do |word|
      (Digest::MD5.digest(word).bytes.first(4) - bits).empty?
    end.map(&:first)
    expect(example("word_check", "its", lucky, absent, "w59", stdin_data: "\uFEFFit's,  #{words.join(" ")}.\r\n"))
      .to eq "its: present\n#{lucky}: present (false positive)\n#{absent}: absent\nw59: present\n"
  end

  it "query_guard saves queries and changes no answer" do
    # Debian's sqlite3 is compiled for Debian's Ruby.
    skip "no sqlite3 for this Ruby" if ENV.key?("SECOND_RUBY")
    facts = example("query_guard").lines(chomp: true).to_h { |line| line.split(/: +/) }
    expect(facts["same answers"]).to eq "true"
    taken, saved, wasted = facts.values_at("names taken", "queries saved", "queries wasted").map(&:to_i)
    expect(taken + saved + wasted).to eq 50_000
    expect(wasted).to be_between(300, 550)
  end

  it "active_record_guard has no false negative while it rebuilds" do
    skip "no sqlite3 for this Ruby" if ENV.key?("SECOND_RUBY")
    facts = example("active_record_guard").lines.to_h { |line| line.split(/: +/) }.transform_values(&:to_i)
    expect(facts).to match("users" => 2600, "rebuilds" => be > 1, "false negatives" => 0, "queries saved" => be > 9800)
  end

  it "crawl_dedup fetches each page once, over restarts" do
    runs = Array.new(4) { example("crawl_dedup", path_to("crawl.bloom")).lines }
    expect(runs.map(&:size)).to eq [4000, 4000, 2000, 0]
    expect(runs.flatten.uniq.size).to eq 10_000
  end
end
