# frozen_string_literal: true

# The loop of examples/sbf.rb, for the benchmarks that put other filters in it.
def count_distinct(filter)
  distinct = 0
  ARGF.each_line do |line|
    key = line.chomp
    next unless filter.new_entry?(key)

    distinct += 1
    filter.insert(key)
  end
  puts "#distinct elements = #{distinct}"
end
