# frozen_string_literal: true

RSpec.describe BloomFilter, "#add_lines, with a key" do
  let(:filter) { described_class.new(capacity: 1000, error_rate: 1e-9) }

  let!(:warnings) { [].tap { |all| allow(Warning).to receive(:warn) { |message, **| all << message } } }

  clean = "id,email,note\n1,a@x,one\n2,b@x,\"two\nlines\"\n3,a@x,5\" disk\n"

  {
    "clean" => clean, "semicolons" => clean.tr(",", ";").sub("one", "1,5"), "tabs" => clean.tr(",", "\t"),
    "CRLF and a mark" => "\uFEFF#{clean.gsub("\n", "\r\n")}", "CR" => clean.tr("\n", "\r"),
    "UTF-16" => "\uFEFF#{clean.tr(",", "\t")}".encode("UTF-16LE"), "gzip" => Zlib.gzip(clean),
    "Excel's sep=" => "sep=;\n#{clean.tr(",", ";")}", "blank rows" => "\n#{clean.sub("one\n", "one\n\n,,\n")}\n",
    "another case" => clean.sub("email", " EMAIL"), "its header again" => clean * 2,
    "an unnamed index" => clean.sub("id", ""), "CR and one LF" => clean.tr("\n", "\r").sub("one\r", "one\n"),
    "LF, and then CR" => clean.tr("\n", "\r").sub("\r", "\n"), "CR CR LF" => clean.gsub("\n", "\r\r\n"),
    "spaces around quotes" => clean.gsub(/(\w@x)/, " \"\\1\"\t")
  }.each do |name, bytes|
    it "reads CSV with #{name}, by name and by number" do
      ["email", 2].each do |key|
        expect(filter.clear.add_lines(file_with(bytes, "users.csv"), key:)).to eq 2
        expect(filter.select_included(%w[a@x b@x])).to eq %w[a@x b@x]
      end
      expect(warnings).to be_empty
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
    it "drops the title #{title.inspect} with any key or none, and says so" do
      expect(["email", 2].map { |key| written(title + clean, key:) }).to all eq clean.lines[0, 4].join
      expect(written(title + clean)).to eq clean
      expect(warnings.uniq).to match [/line \d: "id,email,note" is taken as the header.*dropped.*skip/]
    end
  end

  it "does not take the lines of a quoted field for rows of another delimiter" do
    rows = %(id,code\n1,"a;b\nc;d\ne;f"\n2,"a;b\nc;d\ne;f"\n)
    expect([written(rows), written(rows, key: 2), warnings]).to eq [rows, rows.lines.first(4).join, []]
  end

  [%(1,"a;b;c\nd;e;f"\n2,"g;h;i\nd;e;f"\n), %(1,"a;b;c"\n2,"a;b;c"\n), %("1","a|b|c"\n"2","a|b|c"\n)].each do |rows|
    it "prefers the delimiter that the quotes of #{rows.inspect} fit" do
      expect([written(rows, header: false, key: 1), filter.select_included(1..2)]).to eq [rows, [1, 2]]
    end
  end

  it "prefers a fuller row that has the key's name too" do
    expect(written("Date,2024-01-31\n\nRef,Date,Sum\nA,1,5\nB,2,5\n", key: "date")).to eq "Ref,Date,Sum\nA,1,5\nB,2,5\n"
  end

  it "takes no row of data for the header, and names the option for a title that is as wide" do
    expect(written("state,size\nOH,big\nID,small\n", key: "id")).to start_with 'line 1: there is no column "id"'
    bytes = "Report, Jan\n\nid,email\n1,a\n2,a\n"
    expect(written(bytes, key: "email")).to end_with "If line 3 is the header, pass --skip 2, or skip: 2 in Ruby"
    expect([written(bytes, key: "email", skip: 2), warnings]).to eq ["id,email\n1,a\n", []]
  end

  it "searches for no header after skip:, and drops those lines of any format once" do
    expect(written("Report\nid,email\n1,a\n", skip: 0)).to eq "Report\nid,email\n1,a\n"
    io = StringIO.new("x\ny\na\nb\n")
    expect(Array.new(2) { filter.add_lines(io, skip: 2) { break _1 } }).to eq %w[a b]
  end

  { "b@x\nc@x\n" => 1, "apple\npear\n" => 1, "7,x\n8,y\n" => 1,
    "email\nb@x\n" => 0, "a,b\nc,d\n" => 0 }.each do |rows, count|
    it "gives #{count} warnings that the header of #{rows.inspect} may be a record" do
      filter.add_lines(StringIO.new(rows), format: :csv, key: 1)
      expect(warnings).to match [/#{rows.lines.first.chomp}.*header: false/] * count
    end
  end

  it "keeps the first file's mark, sep= and line ending" do
    first = BloomFilter::Lines.new(StringIO.new("\uFEFFsep=;\r\na;b\r\n1;2\n1;3\r\n"), format: :csv, key: "a")
    filter.add_lines(first, into: into = StringIO.new)
    filter.add_lines(StringIO.new("a,b\n2,2"), format: :csv, key: "a", after: first, into:)
    expect(into.string).to eq "\uFEFFsep=;\r\na;b\r\n1;2\r\n2;2\r\n"
    expect(written("\uFEFF1,2\r\n1,2\r\n", header: false)).to eq "\uFEFF1,2\r\n"
  end

  it "takes quotes for text where it is told to, and warns where they may have joined rows" do
    bytes = %(id\tsize\n1\t"open\n2\tplain\n3\t12"\n)
    expect([true, false].map { filter.clear.add_lines(StringIO.new(bytes), format: :tsv, key: "id", quotes: _1) })
      .to eq [1, 3]
    expect(warnings).to match [/line 2: .*quotes: false/]
  end

  it "takes a quote after a space as text, unless it quotes the whole field" do
    written(%(a,b\n1, "x" y\n2, "open\n3, "c, ""d"""\n), key: "b")
    expect(filter.reject_included([' "x" y', ' "open', 'c, "d"'])).to be_empty
  end

  { csv: %(a,b\n1,"x"y\n2,x\n3,"open\n4,x\n), jsonl: %({"a":1\n{"a":2}\n[3]\n{"a":4}) }.each do |format, bytes|
    it "leaves out the broken records of #{format} if told to, and counts them" do
      expect(written(bytes, format:, key: "a", skip_bad: true).scan(/\d/)).to eq %w[2 4]
      filter.add_lines(lines = BloomFilter::Lines.new(StringIO.new(bytes), format:, key: "a", skip_bad: true))
      expect(lines.stats).to eq(read: 4, printed: 0, repeated: 2, keyless: 0, skipped: 2)
      expect(warnings.last(2)).to match [/line \d: the record is left out/, /2 broken records were left out/]
    end
  end

  it "needs only the key of JSON to be valid, and warns of a part that no record has" do
    bytes = %({"x":NaN,"a":1,"y":"\\ud83d","z":#{"[" * 999}#{"]" * 999}}\n{"a":2,"n":null}\n)
    expect(filter.add_lines(StringIO.new(bytes), format: :jsonl, key: [*%w[a n] * 40, "b"])).to eq 2
    expect(warnings).to eq ["sbloomfilter: warning: no record has the key b\n"]
  end

  describe "in another encoding" do
    let(:path) { file_with("Prénom;n\nJosé;1\n".encode("Windows-1252"), "names.csv") }

    it "has the keys of UTF-8 if it is named, by a keyword or by the IO" do
      [[path, { encoding: "CP1252" }], [File.open(path, "r:Windows-1252:UTF-8"), {}]].each do |source, options|
        filter.clear.add_lines(source, key: "prénom", into: into = StringIO.new, **options)
        expect([filter.include?("José"), into.string, warnings]).to eq [true, "\uFEFFPrénom;n\nJosé;1\n", []]
      end
    end

    it "gets a message where the bytes matter, unless they are to be kept" do
      expect { filter.add_lines(path, key: "Prénom") }.to raise_error(BloomFilter::FormatError, /encoding:/)
      [{}, { key: "n" }, { key: 1, encoding: "binary" }, { key: 1 }].each { filter.add_lines(path, **_1) }
      described_class.new(capacity: 9, ignore_case: true).add_lines(path)
      expect(warnings).to match [/line 2: .*same text.*encoding:/, /line 1: .*letter case.*encoding:/]
    end

    it "is broken where it is not valid in that encoding" do
      %w[UTF-8 Shift_JIS].each do |encoding|
        expect { filter.add_lines(StringIO.new("a\n\x83\nb\n"), encoding:) }.to raise_error(/line 2: .*not valid/)
        expect(filter.clear.add_lines(StringIO.new("a\n\x83\nb\n"), encoding:, skip_bad: true)).to eq 2
      end
    end
  end

  ["id,email\n1,a@x\n2,b@x\n3,c@x,vip\n4,d@x,vip\n5,e@x,vip\n6,f@x,vip\n", "id,email\n1,a,b,c\n2,b,c,d\n",
   "email,,\na@x,,\nb@x,,\nc@x,call back,Tue\nd@x,,\n", "name\nAl\nSmith, John\nSmith, Ann\n",
   ",a\nx,1\ny,2\n", ",,a,b\nx,y,1,2\nz,y,3,4\n", "a,b\nx,1,2\ny,3,4\n"].each do |bytes|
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
    ["{\"b\":#{"[" * 99_999}", :jsonl, "a"] => "line 1: .*closing bracket",
    ['{"a":1,"b":"cu', :jsonl, "a"] => "line 1: .*closing quote", ['{"a":tru}', :jsonl, "a"] => "line 1: .*valid"
  }.each do |(bytes, format, key), message|
    it "refuses #{bytes[0, 30].inspect} with its file and line" do
      expect { filter.add_lines(file_with(bytes), format:, key:) }
        .to raise_error(BloomFilter::FormatError, /input.txt: #{message}/)
    end
  end

  it "refuses a quote that is open for 64 MiB, from a small file", :slow do
    path = file_with(compress("zstd", "a,b\n1,\"#{"x\n" * 40_000_000}"), "bomb.csv.zst")
    expect { filter.add_lines(path, key: "a") }.to raise_error(BloomFilter::FormatError, /line 2: .*64 MiB/)
    expect(filter.add_lines(path, key: "a", skip_bad: true)).to eq 1
    expect(filter.add_lines(file_with(compress("zstd", "#{"x" * 150_000_000}\ny\n")), skip_bad: true)).to eq 1
  end

  it "refuses keywords that make no sense" do
    [{ key: 1 }, { format: :xml }, { format: :csv, key: 0 }, { format: :csv, key: [] }, { delimiter: "::" },
     { format: :csv, header: false, key: "a" }, { format: :jsonl, delimiter: "," }, { threads: 0 },
     { encoding: "EBCDIC" }, { skip: -1 }].each do |reading|
      expect { filter.add_lines(StringIO.new("a"), **reading) }.to raise_error(ArgumentError)
    end
  end

  it "refuses other keywords for an IO in which it has read ahead, until that is rewound" do
    File.open(file_with(%(a,b\n1,x\n2,"y"z\n3,c\n), "bad.csv")) do |io|
      expect { filter.add_lines(io, key: "a") }.to raise_error(BloomFilter::FormatError)
      expect { filter.add_lines(io, key: "a", skip_bad: true) }.to raise_error(ArgumentError, /rewind/)
      expect(filter.add_lines(io.tap(&:rewind), key: "a", skip_bad: true)).to eq 1
    end
  end

  it "writes converted text back in the encoding of the IO that it is given" do
    source = file_with("a;b\nM\x9Fller;1\n", "in.csv")
    File.open(path_to("out"), "w:Windows-1252") { filter.add_lines(source, key: "a", encoding: "macRoman", into: _1) }
    expect(File.binread(path_to("out"))).to eq "a;b\nM\xFCller;1\n".b
  end
end
