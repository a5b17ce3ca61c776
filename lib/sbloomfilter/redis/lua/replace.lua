-- Puts ARGV[2] in place of a shard's cells, if no one has written since they were fetched. It reads
-- the bytes that such a write would have changed, and the new count. Answers '1' or '0'.
local trace, used = struct.unpack('<Bc0d', packed, at)
return once(function(head)
  if head:sub(COUNT_AT + 1, COUNT_AT + #trace) ~= trace then return '0' end
  call('SETRANGE', key, CELLS_AT, ARGV[2])
  return '1', used
end)
