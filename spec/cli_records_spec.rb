# frozen_string_literal: true

require "csv"
require_relative "support/command"

RSpec.describe "sbloomfilter --key" do
  include Command

  let(:random) { Random.new(7) }
  let(:texts) { Array.new(400) { Array.new(random.rand(4)) { "ab,;\"\n\r\t \\é😀".chars.sample(random:) }.join } }

  def firsts(records)
    seen = Set.new
    records.select { |record| yield(record).map(&:to_s).then { |key| key.all?(&:empty?) || seen.add?(key) } }
  end

  { "csv" => ",", "tsv" => "\t" }.each do |suffix, col_sep|
    it "agrees with Ruby's CSV on random #{suffix}" do
      rows = Array.new(30_000) { |id| [id.to_s, *Array.new(3) { [nil, *texts.sample(5, random:)].sample(random:) }] }
      write = ->(all) { CSV.generate(col_sep:) { |csv| [%w[id a b c], *all].each { csv << _1 } }.b }
      path = file_with(write.call(rows), "rows.#{suffix}")
      { "b" => [2], "c,2" => [3, 1] }.each do |key, columns|
        expect(attempt("uniq", "-k", key, path).first == write.call(firsts(rows) { _1.values_at(*columns) })).to be true
      end
    end
  end

  it "agrees with Ruby's JSON on random records" do
    value = lambda {
      [nil, true, random.rand(99), random.rand(99).to_s, random.rand(9) / 4.0,
       *texts.sample(3, random:)].sample(random:)
    }
    lines = Array.new(20_000) do
      fields = { a: value.call, ab: [{ a: 1 }], user: { id: value.call, a: 2 } }.to_a.sample(random.rand(2..3), random:)
      JSON.generate(fields.to_h, ascii_only: random.rand(2).zero?, space: " " * random.rand(2))
    end
    expected = firsts(lines) { |line| JSON.parse(line).then { [_1.dig("user", "id"), _1["a"]] } }
    expect(run("uniq", "-k", "user.id,a", file_with(text(lines), "rows.jsonl")) == text(expected).b).to be true
  end

  it "prints the header once, and later files' records to fit under it" do
    files = [file_with("", "empty.csv"), file_with("id,email\n1,a\n", "one.csv"),
             file_with("\nEMAIL;Id\na;2\nb,c;3\n", "two.csv")]
    expect(run("uniq", "--state", "seen", "-k", "email", *files)).to eq "id,email\n1,a\n3,\"b,c\"\n"
    expect(run("uniq", "--state", "seen", "-k", "email", *files)).to eq "id,email\n"
    other = file_with("email,age\nz,1\n", "other.csv")
    expect_failure("other.csv: line 1: .*first file's header", "uniq", "-k", "email", *files, other)
    expect(run("count", "-k", "email", *files, other)).to eq "3\n"
  end

  it "prints a pipe's records as they arrive" do
    streaming("uniq", "--csv", "-k", "email") do |input, output|
      Timeout.timeout(Processes::PATIENCE) { %w[id,email 1,a].each { |line| echo(input, output, line) } }
    end
  end

  it "prints a pipe's records of one column as they arrive" do
    [[], %w[-k 1], %w[-k e]].each do |key|
      streaming("uniq", "--csv", *key) do |input, output|
        input.write("e\na\n")
        expect(Timeout.timeout(Processes::PATIENCE) { output.read(4) }).to eq "e\na\n"
      end
    end
  end

  it "gives a whole record one key in any order of columns, and refuses a number that has moved" do
    files = [file_with("id,email\n1,a\n2\n", "p1.csv"), file_with("Email,id\na,1\n,2\n", "p2.csv")]
    run("build", "--csv", "both", *files)
    expect(files.map { attempt("check", "-v", "--csv", "both", _1).last }).to eq [1, 1]
    expect(run("uniq", "--csv", *files)).to eq "id,email\n1,a\n2\n"
    %w[uniq count].each { expect_failure("p2.csv: line 1: .*ambiguous.*name", _1, "-k", "2", *files) }
  end

  it "prints a file's records before a broken one" do
    path = file_with(%({"a":1}\n{"a":2}\n{"a":), "broken.jsonl")
    [[], %w[--state seen]].each do |state|
      expect(attempt("uniq", "-k", "a", *state, path)).to match [%({"a":1}\n{"a":2}\n), /line 3/, 2]
    end
  end

  it "looks up the fields of a key of several parts" do
    run("build", "--csv", "-k", "a,b", "pairs", input: "a,b\n1,2\n")
    expect(run("check", "-k", "a,b", "-e", "1,2", "-e", "2,1", "pairs")).to eq "1,2\n"
    expect_failure("2 fields", "check", "-k", "a,b", "-e", "1", "pairs")
    expect_failure("--key", "check", "--csv", "-e", "1,2", "pairs")
  end

  it "takes fields by number, with no header" do
    expect(run("uniq", "-t", ":", "-k", "2", input: "\"a:1\nb:1\nc\nc\n")).to eq "\"a:1\nc\nc\n"
    expect(run("uniq", "--tsv", "--no-header", "-k", "1", input: "a\t1\na\t2\n")).to eq "a\t1\n"
  end

  it "takes names that have commas or digits, and says so if a number could be a name" do
    input = %("Price, net",3,02,x\n5,a,1,p\n5,b,1,q\n6,b,2,r\n)
    counts = ["Price, net", '"Price, net",x', "02", '"3"', (["x"] * 97).join(",")].map do |key|
      run("count", "--csv", "-k", key, input:)
    end
    expect(counts).to eq %W[2\n 3\n 2\n 2\n 3\n]
    expect(attempt("count", "--csv", "-k", "3", input:)).to match ["2\n", /column 2 has that name/, 0]
  end

  it "reports what it drops, and its counts if asked" do
    path = file_with(%(Report\na,b\n1,x\n1,y\n,z\n"2"2,w\n), "rows.csv")
    output, errors, status = attempt("uniq", "-k", "a", "--skip-bad", "--stats", path, env: { "RUBYOPT" => "-W0" })
    expect([output, status]).to eq ["a,b\n1,x\n,z\n", 0]
    expect(errors.lines).to match [/rows.csv: warning: line 2: .*--skip/, /line 6: .*--no-quotes/, /1 broken record/,
                                   "sbloomfilter: 5 read, 2 printed, 1 repeated, 1 keyless, 2 skipped\n"]
    expect(run("count", "-k", "a", "--skip", "1", "--no-quotes", path)).to eq "2\n"
  end

  it "goes on past a bad line of a stream, and tells of a misspelt key before that ends" do
    streaming("uniq", "--jsonl", "-k", "a,c", "--skip-bad") do |input, output, errors|
      input.puts("junk")
      Timeout.timeout(Processes::PATIENCE) do
        echo(input, output, '{"a":1,"b":2}')
        expect([errors.gets, errors.gets]).to match [/line 1: .*left out/, /no record has the key c/]
      end
    end
  end

  it "minds text that is not UTF-8 only where it meets a filter file" do
    path = file_with("name\njos\xE9\n", "names.csv")
    expect(run("uniq", "-k", "name", path)).to eq File.binread(path)
    expect(attempt("build", "-k", "name", "names", path)).to match ["", /--encoding/, 0]
    run("build", "-k", "name", "--encoding", "latin1", "names", path)
    expect(stored("names")).to include("josé")
  end

  it "warns if whole lines of a CSV file are checked, and none is found" do
    run("build", "-k", "email", "stop", path = file_with("email,n\na@x,1\n", "list.csv"))
    expect(attempt("check", "-v", "stop", path)).to match [File.read(path), /list.csv: warning: .*--key/, 0]
  end

  it "stores no record without a key, and warns if none has one" do
    rows = file_with(%({"id":1}\n{"id":null}\n{}\n{"id":""}\n), "rows.ndjson")
    run("build", "-k", "id", "ids", rows)
    expect([run("count", "-k", "id", rows), run("check", "-k", "id", "ids", rows)]).to eq ["1\n", %({"id":1}\n)]
    expect(run("check", "-v", "-k", "id", "ids", rows)).to eq %({"id":null}\n{}\n{"id":""}\n)
    expect(attempt("count", "-k", "di", rows)).to match ["0\n", /no record has the key di/, 0]
  end

  { "id,name,email\n1,Ann,a@x\n2,B" => /line 3: .*cut short/, "id,v\n1,a\rb\n2,c\n" => /line 3: a CR with no LF/,
    "v,id\na,1\nSmith, Jr,2\n" => /line 3: .*more cells/,
    "Title\n\nSub\nid,v\n1,a\n" => /--skip 3,/ }.each do |bytes, said|
    it "warns of #{bytes.inspect}" do
      expect(attempt("uniq", "-k", "id", file_with(bytes, "in.csv"))).to match [anything, said, 0]
    end
  end

  it "finds one wide row among many" do
    rows = Array.new(30_000) { %(#{_1},"a,b"\n) }.insert(20_000, "Smith, Jr,2\n")
    expect(attempt("count", "-k", "id",
                   file_with("id,v\n#{rows.join}", "in.csv"))[1]).to match(/line 20002: .*more cells/)
  end

  it "says nothing of quoted delimiters, empty cells at the end, or a whole last row with no ending" do
    expect(run("count", "-k", "id", file_with(%(id,v\n1,"a,b"\n2,c,,\n3\n4,d), "in.csv"))).to eq "4\n"
  end

  it "warns of a lone row that looks like a record, and refuses an empty compressed file" do
    expect(attempt("count", "--csv", input: "ada@x.com,1\n")).to match ["0\n", /--no-header/, 0]
    expect_failure("compressed", "count", file_with("", "in.csv.gz"))
  end

  it "follows a stream past a quote that is never closed, and gives its counts at a signal" do
    streaming(*%w[uniq --csv -k id --skip-bad --stats]) do |input, output, errors, waiter|
      input.write(%(id,v\n1,a\n2,"oops\n3,c\n))
      expect(Timeout.timeout(Processes::PATIENCE) { Array.new(3) { output.gets } }).to eq text(%w[id,v 1,a 3,c]).lines
      Process.kill(:TERM, waiter.pid)
      expect(errors.read).to include("never closed", "3 read, 2 printed")
    end
  end
end
