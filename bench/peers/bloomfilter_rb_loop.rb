# frozen_string_literal: true

# The loop of examples/sbf.rb on bloomfilter-rb's C class, with one bit to a bucket.

filter = CBloomFilter.new(100_000_000, 4, 1, 1, false)
distinct = 0
ARGF.each_line do |line|
  key = line.chomp
  next if filter.include?(key)

  distinct += 1
  filter.insert(key)
end
puts "#distinct elements = #{distinct}"
