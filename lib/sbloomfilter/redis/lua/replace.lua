-- Puts cells back, if no one has written since they were fetched. It reads the bytes that such a
-- write would have changed, the new count, and the blocks, unless ARGV[2] has all the cells.
-- Answers '1' or '0'.
local trace, used, at = struct.unpack('<Bc0d', packed, at)
return once(function(head)
  if head:sub(COUNT_AT + 1, COUNT_AT + #trace) ~= trace then return '0' end
  if ARGV[2] then call('SETRANGE', key, digits(cells_end - #ARGV[2]), ARGV[2]) end
  local unpack_next, from, block = struct.unpack
  while at <= #packed do
    from, block, at = unpack_next('sBc0', packed, at)
    call('SETRANGE', key, from, block)
  end
  return '1', used
end)
