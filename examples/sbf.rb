# frozen_string_literal: true

# Counts distinct lines with the calls of the 2007 extension.
#
#   ruby -Ilib examples/sbf.rb /usr/share/dict/web2

require "sbloomfilter"

filter = BloomFilter.new(100_000_000, 4, 1)
distinct = 0
ARGF.each_line do |line|
  key = line.chomp
  next unless filter.new_entry?(key)

  distinct += 1
  filter.insert(key)
end
puts "#distinct elements = #{distinct}"
