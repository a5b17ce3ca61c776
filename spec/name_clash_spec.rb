# frozen_string_literal: true

RSpec.describe "Another library's BloomFilter" do
  ["module BloomFilter; end", "class BloomFilter; def initialize(size) = @size = size; end",
   "class BloomFilter < Array; end", "class BloomFilter; def self.new = allocate; end"].each do |definition|
    it "is named, and left alone, after #{definition}" do
      other = file_with(definition, "other.rb")
      code = 'begin; require "sbloomfilter"; rescue LoadError => e; p e.message, BloomFilter.constants; end'
      expect(ruby("-r#{other}", "-e", code)).to match(/BloomFilter is already defined by #{other}.*\n\[\]\n\z/)
    end
  end

  it "gives an error, not a crash, for an object that was made before the require" do
    code = <<~RUBY
      class BloomFilter; end
      early = BloomFilter.new
      require "sbloomfilter"
      calls = [[early, :add, "a"], [early, :include?, 1], [early, :add_all, %w[a]], [early, :m], [early, :to_bytes],
               [early, :clear], [early, :close], [BloomFilter.new(8), :merge, early]]
      calls.each { |receiver, *call| p receiver.public_send(*call) rescue puts "\#{$!.class}: \#{$!.message}" }
    RUBY
    expect(ruby("-e", code).lines).to match [/\ATypeError: .*another/] * 8
  end

  it "is no clash when it only holds a user's additions" do
    code = 'class BloomFilter; def twice = m * 2; end; require "sbloomfilter"; p BloomFilter.new(8).twice'
    expect(ruby("-e", code)).to eq "16\n"
  end
end
