# frozen_string_literal: true

require_relative "support/golden"
require_relative "support/postgres_server"

# Debian's database drivers are compiled for Debian's Ruby.
RSpec.describe "A filter in a binary column", unless: ENV.key?("SECOND_RUBY") do
  before(:context) { require "sbloomfilter/active_record" }

  it "is loaded only by its own require" do
    expect(script("p defined?(ActiveRecord), defined?(BloomFilter::ColumnType)")).to eq "nil\nnil\n"
  end

  shared_examples "a column" do
    let(:model) { model_with(kind: :scalable, capacity: 50, error_rate: 1e-4) }

    before do
      ActiveRecord::Base.establish_connection(settings)
      ActiveRecord::Base.connection.create_table(:posts, force: true) do |table|
        table.binary :readers
        table.string :title
      end
    end

    after { ActiveRecord::Base.remove_connection }

    def model_with(**keywords)
      Class.new(ActiveRecord::Base) do
        self.table_name = "posts"
        attribute :readers, :bloom_filter, **keywords
      end
    end

    def plain = Class.new(ActiveRecord::Base) { self.table_name = "posts" }

    it "reads NULL as a new filter of each record's own, and leaves it NULL" do
      model.new.readers << "a"
      post = model.create!.reload
      expect(post.readers).to be_a(BloomFilter::Scalable).and have_attributes(empty?: true, capacity: 50)
      expect([post.changed?, post.update!(title: "a"), plain.last.readers]).to eq [false, true, nil]
    end

    it "reads an empty value as it does NULL, and comes back from a record's JSON" do
      post = model.find(plain.create!(readers: "").id).tap { _1.readers << "a" }
      expect(model.new.from_json(post.to_json).readers.select_included(%w[a b])).to eq %w[a]
    end

    it "is dirty only when a key has changed the filter" do
      post = model.create!(readers: %w[a]).reload
      expect(%w[a b].map { |key| (post.readers << key) && post.changed }).to eq [[], %w[readers]]
      expect([post.readers_was.include?("b"), post.save!, post.changed?]).to eq [false, true, false]
      post.readers.merge(1..500)
      expect(post.tap(&:save!).reload.readers.reject_included(["a", "b", "c", *1..500])).to eq %w[c]
    end

    it "is not dirty when an expiring filter is read later, but is when a key is renewed" do
      now = 0
      post = model_with(kind: :expiring, capacity: 50, window: 10, clock: -> { now }).create!(readers: %w[a]).reload
      now = 6
      expect([post.readers.include?("a"), post.changed?,
              (post.readers << "a") && post.changed?]).to eq [true, false, true]
    end

    it "stores deletions, a clear and nil" do
      post = model_with(kind: :counting, capacity: 50).create!(readers: %w[a b c])
      changes = [-> { post.readers.delete("a") }, -> { post.readers.clear << "c" }, -> { post.readers = nil }]
      left = changes.map { |change| change.call.then { post.tap(&:save!).reload.readers.select_included(%w[a b c]) } }
      expect(left).to eq [%w[b c], %w[c], []]
    end

    it "takes a few hundred bytes while it is nearly empty, whatever its capacity" do
      [100, 10_000_000].each do |capacity|
        post = model_with(capacity:, error_rate: 1e-4).create!(readers: 1..5)
        expect([plain.last.readers.bytesize, post.reload.readers.select_included(0..6)]).to match [be < 400, [*1..5]]
      end
    end

    it "is written without callbacks too, and survives a copy and the cache" do
      model.insert_all([{ readers: holding(%w[a], capacity: 9) }])
      post = stub_const("Post", model).last
      copies = [post.dup, Marshal.load(Marshal.dump(post))]
      post.update_column(:readers, post.readers | %w[b])
      expect([*copies, post.reload].map { _1.readers.select_included(%w[a b]) }).to eq [%w[a], %w[a], %w[a b]]
    end

    it "reads what to_bytes gave, and what it has stored before" do
      [Golden.path("scalable"), Golden.path("scalable", 3).sub(/bloom\z/, "packed")].each do |path|
        post = model.find(plain.create!(readers: File.binread(path)).id)
        expect([post.readers, post.changed?]).to eq [BloomFilter.load(Golden.path("scalable")), false]
      end
    end

    it "raises FormatError for bytes that are cut or changed" do
      model.create!(readers: 1..9)
      bytes = plain.last.readers
      change = ->(at) { bytes.dup.tap { _1.setbyte(at, bytes.getbyte(at) ^ 0x81) } }
      (1...bytes.size).step(3).flat_map { [bytes[0, _1], change.call(_1)] }.each do |damaged|
        expect { model.find(plain.create!(readers: damaged).id).readers }.to raise_error(BloomFilter::FormatError)
      end
    end

    it "loses no key of racing requests under with_lock" do
      id = model.create!.id
      ActiveRecord::Base.connection_pool.disconnect!
      racers = [0...40, 40...80, 80...120].map { |range| in_child { range.each { add_under_lock(id, _1) } } }
      racers.each(&:call)
      expect(model.find(id).readers.reject_included(0...120)).to be_empty
    end

    # SQLite has no row locks, and refuses the write of a transaction that another has overtaken.
    def add_under_lock(id, key)
      post = model.find(id)
      post.with_lock { post.save! if post.readers.add?(key) }
    rescue ActiveRecord::StatementInvalid => e
      e.message.include?("database is locked") ? retry : raise
    end
  end

  describe "of SQLite" do
    let(:settings) { { adapter: "sqlite3", database: path_to("app.sqlite3"), timeout: 5000 } }

    it_behaves_like "a column"

    it "refuses wrong keywords when it is declared, and a value that is no keys" do
      expect { BloomFilter::ColumnType.new(kind: :fixed) }.to raise_error(ArgumentError, /capacity/)
      expect { BloomFilter::ColumnType.new(kind: :redis) }.to raise_error(ArgumentError, /kind/)
      expect { BloomFilter::ColumnType.new(capacity: 9).cast(5) }.to raise_error(TypeError, /Enumerable/)
    end
  end

  describe "of PostgreSQL", :slow do
    before(:context) { @server = PostgresServer.new }
    after(:context) { @server.stop }

    let(:settings) { @server.settings }

    it_behaves_like "a column"
  end
end
