# frozen_string_literal: true

RSpec.describe "Every kind of filter" do
  # No period of this window ends during a run.
  kinds = { BloomFilter => {}, BloomFilter::Scalable => {}, BloomFilter::Counting => {},
            BloomFilter::Expiring => { window: 1e11 } }

  kinds.to_a.product(%i[new open]) do |(kind, needed), way|
    describe "#{kind}.#{way}" do
      define_method(:build) do |**options|
        path = [path_to("shared-#{@built = @built.to_i + 1}")] if way == :open
        kind.public_send(way, *path, **needed, **options)
      end

      it_behaves_like "a local filter"
      it_behaves_like "a filter that fills up" unless kind == BloomFilter::Scalable
      it_behaves_like "a filter that can grow" if [BloomFilter, BloomFilter::Expiring].include?(kind)

      it "stores its key rules" do
        saved = (build(capacity: 9, ignore_case: true) << "a").save(path_to("saved"))
        copies = [saved.dup, BloomFilter.load(path_to("saved")), BloomFilter.open(path_to("saved"))]
        expect(copies).to all be_an_instance_of(kind) & satisfy { _1.include?("A") }
      end
    end
  end

  it "says what a kind cannot do" do
    counting = BloomFilter::Counting.new(capacity: 9)
    expect { counting.on_full = :grow }.to raise_error(ArgumentError, /counting filter cannot grow/)
    expect { BloomFilter::Scalable.new(on_full: :continue) }.to raise_error(ArgumentError, /always/)
    expect { BloomFilter.new(9).on_full = :grow }.to raise_error(BloomFilter::Error, /no capacity/)
  end
end
