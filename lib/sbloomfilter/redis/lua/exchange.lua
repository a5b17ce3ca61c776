-- Puts cells in the place of others, unless those have changed. ARGV, from the second on: their offset,
-- the old cells, the new ones, and how many more of those are in use. Answers '1' or '0'.
return once(function(head)
  if call('GETRANGE', key, ARGV[2], ARGV[2] + #ARGV[3] - 1) ~= ARGV[3] then return '0' end
  call('SETRANGE', key, ARGV[2], ARGV[4])
  return '1', struct.unpack('>I4', head, COUNT_AT + 1) + ARGV[5]
end)
