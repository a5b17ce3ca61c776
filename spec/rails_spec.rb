# frozen_string_literal: true

require_relative "support/golden"

# Debian's sqlite3 is compiled for Debian's Ruby.
RSpec.describe "In Rails", unless: ENV.key?("SECOND_RUBY") do
  it "a filter lives in a column, and its changes are noticed" do
    expect(script(<<~RUBY)).to eq "[nil, false, false, true, [\"a\", \"b\"], BloomFilter::Scalable, nil]\n"
      require "active_record"
      ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: ":memory:")
      ActiveRecord::Base.connection.create_table(:readers) { _1.text :seen }
      class Reader < ActiveRecord::Base
        serialize :seen, BloomFilter::Coder
      end
      results = [Reader.create!.reload.seen]
      reader = Reader.create!(seen: BloomFilter::Scalable.new(capacity: 100) << "a").reload
      %w[a a b].each { |key| results << (reader.seen << key && reader.changed?) }
      reader.save!
      results << reader.reload.seen.select_included(%w[a b c]) << reader.seen.class
      p results << reader.tap { _1.update!(seen: nil) }.reload.seen
    RUBY
  end

  it "a filter keeps its text while it is only read, in a later period and from an older format" do
    expiring = BloomFilter::Expiring.new(capacity: 100, window: 2) << "a"
    texts = [BloomFilter::Coder.dump(expiring), [File.binread(Golden.path("one-line"))].pack("m0")]
    sleep 1.05 - (Time.now.to_f % 1)
    texts.each do |text|
      filter = BloomFilter::Coder.load(text).tap { _1.include?("a") }
      expect(BloomFilter::Coder.dump(filter)).to eq text
      changes = [filter.dup << "b", filter.dup.tap { _1.on_full = :grow }, filter.dup.rebuild(capacity: 5) { nil }]
      expect(changes.map { BloomFilter::Coder.load(BloomFilter::Coder.dump(_1)).stats }).to eq changes.map(&:stats)
    end
  end

  it "each kind comes back from the cache" do
    expect(script(<<~RUBY, directory)).to eq "[true]\n"
      require "active_support"
      require "active_support/cache"
      filters = [BloomFilter, BloomFilter::Scalable, BloomFilter::Counting].map { _1.new(capacity: 9000) << "a" }
      filters << (BloomFilter::Expiring.new(capacity: 9000, window: 600) << "a")
      stores = [[:memory_store], [:file_store, ARGV[0]]].map { ActiveSupport::Cache.lookup_store(*_1) }
      p(stores.product(filters).map do |store, filter|
        store.write("filter", filter)
        store.fetch("filter") { nil }.then { _1.class == filter.class && _1.select_included(%w[a b]) == %w[a] }
      end.uniq)
    RUBY
  end
end
