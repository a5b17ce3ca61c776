# frozen_string_literal: true

RSpec.describe "Every kind of filter" do
  describe BloomFilter do
    def build(**options) = BloomFilter.new(**options)

    it_behaves_like "a local filter"
    it_behaves_like "a filter that fills up"
  end

  describe "BloomFilter.open" do
    def build(**options) = BloomFilter.open(path_to("shared-#{Dir.children(directory).size}"), **options)

    it_behaves_like "a local filter"
    it_behaves_like "a filter that fills up"
  end

  describe BloomFilter::Scalable do
    def build(**options) = BloomFilter::Scalable.new(**options)

    it_behaves_like "a local filter"
  end

  describe BloomFilter::Counting do
    def build(**options) = BloomFilter::Counting.new(**options)

    it_behaves_like "a local filter"
    it_behaves_like "a filter that fills up"
  end

  describe BloomFilter::Expiring do
    # No period of this length ends during a run.
    def build(**options) = BloomFilter::Expiring.new(window: 1e11, **options)

    it_behaves_like "a local filter"
    it_behaves_like "a filter that fills up"
  end

  it "says what the other kinds cannot do" do
    [BloomFilter::Scalable.new, BloomFilter::Counting.new(capacity: 9),
     BloomFilter::Expiring.new(capacity: 9, window: 1)].each do |filter|
      %i[| & merge subset? superset?].each do |method|
        expect do
          filter.public_send(method, filter.dup)
        end.to raise_error(BloomFilter::IncompatibleError, /cannot be combined/)
      end
      expect([filter.compatible?(filter), filter.to_s]).to eq [false, filter.inspect]
      expect { filter.class.open(path_to("new"), capacity: 9) }.to raise_error(BloomFilter::Error, /cannot be shared/)
      filter.save(path_to("saved"))
      expect { BloomFilter.open(path_to("saved")) }.to raise_error(BloomFilter::IncompatibleError, /use load/)
    end
  end
end
