# frozen_string_literal: true

RSpec.shared_examples "a filter of lines", :gc do
  it "counts and yields the new ones" do
    seen = []
    expect(filter.add_lines(file_with("\xEF\xBB\xBFa\r\nb\n\na\nc")) { |line| seen << line }).to eq 4
    expect(seen).to eq ["a", "b", "", "c"]
    expect(filter.add_lines(StringIO.new("c\nd\n"))).to eq 1
    expect(filter.num_set).to eq 7
  end

  it "remembers no line that the block has not had" do
    filter.add_lines(StringIO.new("a\nb\nc\n")) { |line| break if line == "b" }
    expect(filter.select_included(%w[a b c])).to eq %w[a b]
  end

  it "leaves an IO just after the last line that the block had" do
    io = StringIO.new("a\r\nb\r\nc\r\n")
    filter.add_lines(io) { |line| break if line == "b" }
    expect(io.read).to eq "c\r\n"
  end

  it "writes the new lines to into:, with their terminator" do
    into = StringIO.new
    expect(filter.add_lines(StringIO.new("a\r\nb\na\nc"), into:)).to eq 3
    expect(filter.add_lines(BloomFilter::Lines.new(StringIO.new("a\0d\ne"), terminator: "\0"), into:)).to eq 1
    expect(into.string).to eq "a\nb\nc\nd\ne\0"
  end

  { select_lines: %w[a b a], reject_lines: %w[x x] }.each do |method, picked|
    it "counts, yields or writes the lines of #{method}, and adds none" do
      path = file_with("a\nx\nb\r\nx\na")
      filter.add_all(%w[a b])
      into = StringIO.new
      expect([filter.public_send(method, path), filter.public_send(method, path, into:)]).to all eq picked.size
      expect(into.string).to eq text(picked)
      expect { |block| filter.freeze.public_send(method, path, &block) }.to yield_successive_args(*picked)
      expect([filter.include?("x"), filter.num_set]).to eq [false, 2]
    end
  end

  it "refuses into: with a block, or with no write" do
    expect { filter.add_lines(StringIO.new("a"), into: StringIO.new) { nil } }.to raise_error(ArgumentError, /not both/)
    expect { filter.add_lines(StringIO.new("a"), into: []) }.to raise_error(TypeError, /write/)
    expect(filter).to be_empty
  end

  it "remembers no line that into: has not taken" do
    stuck = Object.new.tap { |io| io.define_singleton_method(:write) { |_| sleep } }
    expect do
      Timeout.timeout(0.05) do
        filter.add_lines(StringIO.new("a\n"), into: stuck)
      end
    end.to raise_error(Timeout::Error)
    expect { filter.add_lines(StringIO.new("a\n"), into: StringIO.new.tap(&:close)) }.to raise_error(IOError)
    expect(filter).to be_empty
  end

  it "picks the repeats, and can claim lines before it writes them" do
    picked = [true, false].map do |claim|
      StringIO.new.tap { |into| filter.clear.add_lines(StringIO.new("a\nb\na\na"), into:, claim:, repeated: true) }
    end
    expect(picked.map(&:string)).to all eq "a\na\n"
  end

  it "takes its keys from columns, as Ruby's Arrays are" do
    csv = "id,first,last\n1,Ada,L\n2,,\n3,Ada,L\n4,Bo,\n"
    expect { |block| filter.add_lines(StringIO.new(csv), format: :csv, key: %w[first last], &block) }
      .to yield_successive_args("1,Ada,L", "2,,", "4,Bo,")
    expect(filter.select_included([%w[Ada L], ["Bo", ""], ["", ""], "Ada"])).to eq [%w[Ada L], ["Bo", ""]]
    filter.reject_lines(StringIO.new(csv), format: :csv, key: [2, 3], into: into = StringIO.new)
    expect(into.string).to eq "id,first,last\n2,,\n"
  end

  it "decompresses" do
    expect(filter.add_lines(StringIO.new(Zlib.gzip("a\nb\na\n")))).to eq 2
  end

  it "takes a column that starts with the byte which marks a key of several parts as plain text" do
    words = ["\xFFa", "\xFFb", "\xFF\x01\0\0\0c"]
    expect(filter.add_lines(StringIO.new(text(["word", *words])), format: :csv)).to eq 3
    expect(filter.include_each(words)).to all be true
  end

  it "adds no line after the repeat at which the block leaves" do
    io = StringIO.new(text([*"a".."z", "old", "fresh", "b"]))
    (filter << "old").add_lines(io, repeated: true) { break }
    expect([filter.include?("fresh"), filter.num_set]).to eq [false, 28]
    expect { |block| filter.add_lines(io, repeated: true, &block) }.to yield_successive_args("b")
  end

  it "adds no line after a record with no key at which the block leaves" do
    filter << "a"
    filter.add_lines(StringIO.new("a,1\na,2\na,3\na,4\n,5\na,6\n"), delimiter: ",", key: 1) { break if _1 == ",5" }
    expect(filter.num_set).to eq 5
  end

  it "goes on with the lines that were written but not yet added", gc: false do
    csv = "id\n#{text(keys(1800)).gsub("7\n", "7\n\n")}"
    [[text(keys(1800)), {}], [csv, { format: :csv, key: "id" }]].each do |input, options|
      commits = 0
      allow(filter.clear).to receive(:answer_lines).and_wrap_original do |answer, op, pipeline, limit|
        pipeline.pending? && (commits += 1) == 2 ? raise(Timeout::Error) : answer.call(op, pipeline, limit)
      end
      io = StringIO.new(input)
      expect { filter.add_lines(io, into: StringIO.new, **options) }.to raise_error(Timeout::Error)
      missing = filter.reject_included(keys(1800))
      filter.add_lines(io, into: into = StringIO.new, **options)
      expect([filter.reject_included(keys(1800)), into.string.split - ["id"]]).to eq [[], missing]
    end
  end

  it "goes on with the lines that into: has not taken from a lookup" do
    io = StringIO.new("a\nb\n")
    expect { filter.reject_lines(io, into: StringIO.new.tap(&:close)) }.to raise_error(IOError)
    expect([filter.reject_lines(io, into: into = StringIO.new), into.string]).to eq [2, "a\nb\n"]
  end

  it "sees what the block has added" do
    absent = []
    filter.reject_lines(StringIO.new(text(%w[a b c b d d a e]))) { |line| filter << line if absent << line }
    expect(absent).to eq %w[a b c d e]
  end

  it "goes on with a filter that a rebuild has given another hash", gc: false do
    into = StringIO.new
    rebuild = -> { filter.rebuild(seed: 7, error_rate: 1e-3) { nil } if into.string.empty? }
    into.define_singleton_method(:write) { |text| rebuild.call.then { super(text) } }
    filter.add_lines(StringIO.new(text(keys(900) * 2)), into:)
    expect([into.string, filter.select_included(keys(900))]).to eq [text(keys(900)), keys(900)]
  end

  # A slow one gets little at a time.
  def writer(seconds) = StringIO.new.tap { |io| io.define_singleton_method(:flush) { sleep seconds } }

  [false, true].each do |repeated|
    it "writes the lines that a block gets with repeated: #{repeated}, at any speed", gc: false do
      random = Random.new(1)
      input = text(Array.new(2000) { "a long line, of which few fit into a small write: #{random.rand(1500)}" })
      expected = []
      build(capacity: 1500, error_rate: 0.1).add_lines(StringIO.new(input), repeated:) { expected << _1 }
      [0, 0.021].each do |seconds|
        build(capacity: 1500, error_rate: 0.1).add_lines(StringIO.new(input), repeated:, into: into = writer(seconds))
        expect(into.string.lines(chomp: true)).to eq expected
      end
    end
  end
end
