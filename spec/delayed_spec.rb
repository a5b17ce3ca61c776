# frozen_string_literal: true

# A large filter in memory sets an inserted key's bits a few calls later. No one may be able to tell.
RSpec.describe "Keys that were just inserted" do
  def inserted(kind, count) = kind.new(capacity: 250_000).tap { |filter| count.times { filter.insert(_1) } }

  shared_examples "hidden" do |kind|
    it "are seen by every call on a #{kind}" do
      calls = [
        ->(it, last) { it.include?(last) }, ->(it, last) { !it.add?(last) }, ->(it, last) { it.superset?([last]) },
        ->(it, last) { it.freeze.include?(last) }, ->(it, last) { it.dup.include?(last) },
        ->(it, last) { it.to_bytes == kind.new(capacity: 250_000).merge(0..last).to_bytes },
        ->(it, last) { kind.new(capacity: 250_000).merge(it).include?(last) }, ->(it, last) { it.size == last + 1 },
        ->(it, last) { !it.clear.include?(last) }, ->(it, last) { in_child { it.include?(last) }.call },
        ->(it, last) { it.rebuild { |fresh| (0..last).each { fresh << _1 } }.include?(last) }
      ]
      expect([1, 8, 9, 50].product(calls).map do |count, call|
               call.call(inserted(kind, count), count - 1)
             end).to all be true
    end

    it "are counted by add_all of an Enumerator on a #{kind}, whatever else is added meanwhile" do
      filter = kind.new(capacity: 250_000)
      inner = []
      busy = Enumerator.new do |keys|
        3000.times do |key|
          keys << key << (key / 2)
          filter << -key - 1 if key % 700 == 1
          inner << filter.add_all((key * 10..(key * 10) + 49).each) if key == 1000
        end
      end
      expect([filter.add_all(busy), inner, filter.add_all((0...3005).each)]).to eq [3000, [50], 5]
    end

    it "fill a #{kind} just as a batch does" do
      one_by_one, batched = Array.new(2) { kind.new(capacity: 250_000) }
      outcome { 400_000.times { one_by_one << _1 } }
      outcome { batched.add_all(0...400_000) }
      expect([one_by_one.num_set, one_by_one == batched]).to eq [batched.num_set, true]
    end
  end

  [BloomFilter, BloomFilter::Scalable, BloomFilter::Counting].each { |kind| it_behaves_like "hidden", kind }

  it "are seen by Ractors that ask at once" do
    expect(script(<<~RUBY)).to eq "[true]\n"
      Warning[:experimental] = false
      filters = Array.new(50) { Ractor.make_shareable((1..20).inject(BloomFilter.new(capacity: 250_000), :<<)) }
      readers = Array.new(2) { Ractor.new(filters) { |all| all.all? { _1.include?(20) } } }
      p readers.map { _1.respond_to?(:value) ? _1.value : _1.take }.uniq
    RUBY
  end

  it "do no harm when an each keeps its block for later" do
    keeper = Class.new do
      attr_reader :block

      def each(&block) = @block = block
    end.new
    filter = BloomFilter.new(capacity: 9)
    expect(filter.add_all(keeper)).to eq 0
    GC.start
    keeper.block.call("late")
    expect(filter.include?("late")).to be true
  end
end
