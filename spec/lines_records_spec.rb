# frozen_string_literal: true

RSpec.describe BloomFilter, "#add_lines, with a key" do
  let(:filter) { described_class.new(capacity: 1000, error_rate: 1e-9) }

  clean = "id,email,note\n1,a@x,one\n2,b@x,\"two\nlines\"\n3,a@x,5\" disk\n"

  {
    "clean" => clean, "semicolons" => clean.tr(",", ";").sub("one", "1,5"), "tabs" => clean.tr(",", "\t"),
    "CRLF and a mark" => "\uFEFF#{clean.gsub("\n", "\r\n")}", "CR" => clean.tr("\n", "\r"),
    "UTF-16" => "\uFEFF#{clean.tr(",", "\t")}".encode("UTF-16LE"), "gzip" => Zlib.gzip(clean),
    "Excel's sep=" => "sep=;\n#{clean.tr(",", ";")}", "blank rows" => "\n#{clean.sub("one\n", "one\n\n,,\n")}\n",
    "another case" => clean.sub("email", " EMAIL"), "its header again" => clean * 2,
    "an unnamed index" => clean.sub("id", "")
  }.each do |name, bytes|
    it "reads CSV with #{name}, by name and by number" do
      ["email", 2].each do |key|
        expect(filter.clear.add_lines(file_with(bytes, "users.csv"), key:)).to eq 2
        expect(filter.select_included(%w[a@x b@x])).to eq %w[a@x b@x]
      end
    end
  end

  # The same, whether the bytes come at once or one at a time.
  def written(bytes, **reading)
    io = StringIO.new(bytes)
    trickle = Object.new.tap { |source| source.define_singleton_method(:read) { |_, buffer| io.read(1, buffer) } }
    whole, trickled = [StringIO.new(bytes), trickle].map do |source|
      StringIO.new.tap { |into| filter.clear.add_lines(source, format: :csv, into:, **reading) }.string
    rescue BloomFilter::FormatError => e
      e.message
    end
    whole.tap { expect(trickled).to eq whole }
  end

  ["\"Q1\" users, by email\n\n", "Email,,\n,,\n", "Report\n", "Report; Jan\n"].each do |title|
    it "drops the title #{title.inspect} above a named key, and otherwise asks for a name" do
      expect(written(title + clean, key: "email")).to eq clean.lines[0, 4].join
      expect([1, nil].map { |key| written(title + clean, key:) }).to all match(/line 1: .*title.*by its name/)
    end
  end

  it "drops a title that is as wide as the header" do
    expect(written("Report, Jan 2027\nid,email\n1,a\n2,a\n", key: "email")).to eq "id,email\n1,a\n"
  end

  ["id,email\n1,a@x\n2,b@x\n3,c@x,vip\n4,d@x,vip\n5,e@x,vip\n6,f@x,vip\n", "id,email\n1,a,b,c\n2,b,c,d\n",
   "email,,\na@x,,\nb@x,,\nc@x,call back,Tue\nd@x,,\n", "name\nAl\nSmith, John\nSmith, Ann\n"].each do |bytes|
    it "drops no row of #{bytes[0, 24].inspect}, whose later rows are wider" do
      expect([nil, 1, bytes[/\w+/]].map { |key| written(bytes, key:) }).to all eq bytes
    end
  end

  it "does not split the rows under a header of one column" do
    bytes = "name\nSmith, John\nSmith, Ann\n\"Smith, Ann\"\n\"a\nb\"\n"
    expect(written(bytes, key: "name")).to eq bytes.sub("\"Smith, Ann\"\n", "")
    expect(filter.reject_included(["Smith, John", "a\nb"])).to be_empty
  end

  it "reads JSON Lines files that were joined with their marks" do
    expect(filter.add_lines(StringIO.new(%(\uFEFF{"a":1}\n\uFEFF{"a":2}\n{"a":2}\n)), format: :jsonl, key: "a")).to eq 2
  end

  it "gives a broken record the same line when the IO is tried again" do
    io = StringIO.new(%({"a":1}\n{"a":2}\n{"a":))
    3.times { expect { filter.add_lines(io, format: :jsonl, key: "a") }.to raise_error(/line 3: /) }
  end

  it "takes a quote in TSV as text where it quotes nothing" do
    filter.add_lines(file_with("said\tn\n\"Hi\" all\t1\n\"a\tb\"\t2\n\"open\t3\n", "said.tsv"), key: "said")
    expect(filter.reject_included(["\"Hi\" all", "a\tb", "\"open"])).to be_empty
  end

  it "applies the filter's key rules to each part" do
    folding = described_class.new(capacity: 10, error_rate: 1e-9, ignore_case: true, trim: true)
    expect(folding.add_lines(StringIO.new(" É :x\né:X\n : \n"), delimiter: ":", key: [1, 2])).to eq 1
    expect(folding).to include(%w[É x])
  end

  it "takes a JSON value as its text, under a path or a name with dots" do
    filter.add_lines(StringIO.new(%({"a":{"b":12}}\n\n{"\\u0061.b":"\\u00e9"}\n{"a":{"b":1.5}}\n)), format: :jsonl,
                                                                                                    key: "a.b")
    expect(filter.reject_included([12, "é", "1.5"])).to be_empty
  end

  it "goes on under the same header after a break" do
    io = StringIO.new(clean)
    expect(Array.new(2) { filter.add_lines(io, format: :csv, key: "id") { break _1[0] } }).to eq %w[1 2]
  end

  {
    ["id,type\n1,email\n2,x\n", :csv, "email"] => 'line 1: there is no column "email"; the columns are "id", "type"',
    ["a,b\n1,2\n", :csv, 3] => "line 1: there is no column", ["a,A\n1,2\n", :csv, " a"] => "line 1: columns 1 and 2",
    ["a,b;c\n1,2;3\n", :csv, 1] => "line 1: the delimiter could be",
    ["a,b\n\"x\ny\",1\n\"open,2\n", :csv, "a"] => "line 4: a quote is never closed",
    ["a,b\n\"open,1\n\"x\",2\n", :csv, "a"] => "line 2: text follows a closing quote",
    ["{}\n\n{\"a\":1,}\n", :jsonl, "a"] => "line 3: .*not valid JSON", ["[1]\n", :jsonl, "a"] => "line 1: .*object",
    ["{\"a\":[1]}", :jsonl, "a"] => "line 1: .*cannot be a key",
    ["{\"b\":#{"[" * 99_999}", :jsonl, "a"] => "line 1: .*200"
  }.each do |(bytes, format, key), message|
    it "refuses #{bytes[0, 30].inspect} with its file and line" do
      expect { filter.add_lines(file_with(bytes), format:, key:) }
        .to raise_error(BloomFilter::FormatError, /input.txt: #{message}/)
    end
  end

  it "refuses a quote that is open for 64 MiB, from a small file", :slow do
    path = file_with(compress("zstd", "a,b\n1,\"#{"x\n" * 40_000_000}"), "bomb.csv.zst")
    expect { filter.add_lines(path, key: "a") }.to raise_error(BloomFilter::FormatError, /line 2: .*64 MiB/)
  end

  it "refuses keywords that make no sense" do
    [{ key: 1 }, { format: :xml }, { format: :csv, key: 0 }, { format: :csv, key: [] }, { delimiter: "::" },
     { format: :csv, header: false, key: "a" }, { format: :jsonl, delimiter: "," }, { threads: 0 }].each do |reading|
      expect { filter.add_lines(StringIO.new("a"), **reading) }.to raise_error(ArgumentError)
    end
  end
end
