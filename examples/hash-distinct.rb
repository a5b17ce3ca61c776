# frozen_string_literal: true

# Counts distinct lines exactly, by keeping every one in a Hash.
#
#   ruby examples/hash-distinct.rb /usr/share/dict/web2

seen = {}
ARGF.each_line { |line| seen[line.chomp] = true }
puts "#distinct elements = #{seen.size}"
