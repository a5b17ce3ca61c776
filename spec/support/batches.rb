# frozen_string_literal: true

RSpec.shared_examples "a filter of batches" do
  it "tells whether any, none or all of some keys are present" do
    filter.add_all(1..3)
    forms = %i[itself to_a to_set each]
    answers = [(3..5), (4..5), (1..3), (1...1)].map do |range|
      forms.map { range.send(_1) }.map { [filter.intersect?(_1), filter.disjoint?(_1), filter.superset?(_1)] }.uniq
    end
    expect(answers).to eq [[[true, false, false]], [[false, true, false]], [[true, false, true]], [[false, true, true]]]
    expect([filter.exclude?(3), filter.exclude?(4), filter.intersect?([30]) { _1 / 10 }]).to eq [false, true, true]
  end

  it "lets an error or a break out of superset?, however much is known by then" do
    expect { filter.intersect?([1, 2]) { _1 == 2 ? raise("from the block") : _1 } }.to raise_error("from the block")
    expect(filter.superset?([1, 2]) { break :left }).to eq :left
    expect { filter.disjoint?([Helpers::Stringish.new("a", -> { raise StopIteration })]) }.to raise_error(StopIteration)
  end

  it "stops at a key that decides, so that endless keys have an answer" do
    filter << 700
    answers = [(1..), (1..(2**60))].map { [filter.intersect?(_1), filter.disjoint?(_1), filter.superset?(_1)] }
    expect(answers).to all eq [true, false, false]
  end

  it "takes any Enumerable", :gc do
    expect(filter.add_all(Set["a", "b"])).to eq 2
    expect(filter.add_all(1..3)).to eq 3
    expect(filter.add_new(%w[a c c d].lazy.map(&:itself))).to eq %w[c d]
    expect(filter.select_included({ "a" => 1, "z" => 2, 3 => 3 }.each_key)).to eq ["a", 3]
    expect([filter.add_all([]), filter.add_new([]), filter.select_included([]), filter.num_set]).to eq [0, [], [], 9]
    expect { filter.add_all("abc") }.to raise_error(TypeError, /Enumerable/)
  end

  it "survives keys that compact the heap", :gc do
    mixed = keys(12)
    [1, 5, 9].each { |at| mixed[at] = Helpers::Stringish.new(mixed[at], -> { GC.compact }) }
    expect(filter.add_new(mixed)).to eq mixed
    expect(filter.select_included(keys(13))).to eq keys(12)
  end

  it "sees each key of an enumerator that reuses one String" do
    buffer = +""
    expect(filter.add_all(Enumerator.new { |out| keys(50).each { |key| out << buffer.replace(key) } })).to eq 50
    expect(filter.select_included(keys(50))).to eq keys(50)
  end

  it "keeps the keys that came before a bad one", :gc do
    expect { filter.add_all(["a", "b", nil, "c"]) }.to raise_error(TypeError)
    expect(filter.select_included(%w[a b c])).to eq %w[a b]
    expect(outcome { filter.add_new(["a", "d", nil]) }).to be_a(TypeError).and have_attributes(new_keys: %w[d])
  end

  it "answers exactly as single calls do, false positives too" do
    random = Random.new(1)
    stream = Array.new(3000) { random.rand(1500).then { |number| number.even? ? number : "k#{number}" } }
    one, batch, lines = Array.new(3) { build(capacity: 1500, error_rate: 0.2) }
    new = stream.select { |key| one.add?(key) }
    expect(new.size).to be < stream.uniq.size
    expect(batch.add_new(stream)).to eq new
    expect(lines.add_lines(StringIO.new(stream.join("\n")))).to eq new.size
    expect([batch, lines].map { _1.select_included(0..3000) }).to all eq((0..3000).select { |key| one.include?(key) })
  end

  { "an Array" => :itself, "a Set" => :to_set, "an Enumerator" => :each }.each do |name, form|
    it "takes each key of #{name} from the block, and returns the items", :gc do
      expect(filter.add_all(%w[Ada ADA].public_send(form), &:downcase)).to eq 1
      expect(filter.select_included(%w[Ada ADA ada])).to eq %w[ada]
      users = [{ name: "ada" }, { name: "bob" }, { name: :bob }, { name: 7 }].public_send(form)
      expect(filter.select_included(users) { _1[:name] }).to eq [{ name: "ada" }]
      expect(filter.add_new(users) { _1[:name] }).to eq [{ name: "bob" }, { name: 7 }]
    end
  end

  it "sees each key of a block that reuses one String" do
    buffer = +""
    expect(filter.add_new([*0...50]) { |index| buffer.replace("key#{index}") }).to eq [*0...50]
    expect(filter.select_included(keys(50))).to eq keys(50)
  end

  it "keeps the keys that came before the block raised, or gave a bad key" do
    expect(outcome { filter.add_new(%w[1 2 x 3]) { Integer(_1) } }).to have_attributes(new_keys: %w[1 2])
    expect { filter.add_all([4, 5, 6]) { _1 unless _1 == 5 } }.to raise_error(TypeError)
    expect(filter.select_included(1..6)).to eq [1, 2, 4]
  end

  it "returns into: from add_new, and adds nothing if that cannot take the keys" do
    list = []
    expect(filter.add_new(%w[a a], into: list)).to be(list).and eq(%w[a])
    expect { filter.add_new(%w[b], into: [].freeze) }.to raise_error(FrozenError)
    expect(filter.include?("b")).to be false
  end

  it "refuses an into: for add_new that is no Array", :unwrapped do
    expect { filter.add_new(%w[a], into: Set[]) }.to raise_error(TypeError, /Array, not Set/)
  end

  describe "when add_new is cut short" do
    let!(:filter) { build(capacity: 50_000, error_rate: 1e-9) }

    # Another thread can cut these anywhere, and they never end.
    let(:endless_keys) { (0...40_000).cycle }

    it "has appended the added keys to into: after a Timeout" do
      list = []
      expect { Timeout.timeout(0.02) { filter.add_new(endless_keys, into: list) } }.to raise_error(Timeout::Error)
      expect(filter.select_included(0...40_000)).to eq list
    end

    it "has appended the added keys to into: after a break" do
      list = %w[earlier]
      filter.add_new(%w[a b a stop c], into: list) { |key| key == "stop" ? break : key }
      expect([list, filter.select_included(%w[a b c])]).to eq [%w[earlier a b], %w[a b]]
    end

    it "leaves a later exception alone after a break" do
      filter.add_new(%w[a]) { break }
      expect(outcome { Timeout.timeout(0.001) { sleep } }).not_to respond_to(:new_keys)
    end

    it "hands an exception only the keys of its own call" do
      list = %w[earlier]
      expect(outcome { filter.add_new(["a", nil], into: list) }.new_keys).to eq %w[a]
      expect(list).to eq %w[earlier a]
    end

    it "hands the added keys to an Interrupt" do
      previous = trap(:INT, "DEFAULT")
      signalling = endless_keys.lazy.map { |key| key.tap { Process.kill(:INT, Process.pid) if key == 10_000 } }
      expect { filter.add_new(signalling) }.to raise_error(Interrupt) do |error|
        expect(error.new_keys).not_to be_empty
        expect(filter.select_included(0...40_000)).to eq error.new_keys
      end
    ensure
      trap(:INT, previous)
    end
  end
end
