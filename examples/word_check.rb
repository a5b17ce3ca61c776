# frozen_string_literal: true

# The classroom Bloom filter: 256 bits, and the first four bytes of a word's MD5 as its four
# hashes. It is so small that a few dozen words bring false positives.
#
#   echo "the quick brown fox" | ruby -Ilib examples/word_check.rb fox dog

require "digest/md5"
require "set"
require "sbloomfilter"

filter = BloomFilter.new(256, 4, hash: ->(word) { Digest::MD5.digest(word).bytes })
words = $stdin.binmode.each_line.flat_map { |line| line.delete("^A-Za-z0-9 ").split }.to_set
filter.add_all(words)

ARGV.each do |word|
  verdict = words.include?(word) ? "present" : "present (false positive)"
  puts "#{word}: #{filter.include?(word) ? verdict : "absent"}"
end
