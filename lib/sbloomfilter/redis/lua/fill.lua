-- Puts cells into a shard that is still empty. ARGV: the table's id, the count, the cells and their offset.
local head = call('GETRANGE', key, 0, INTERVALS_AT - 1)
if head:sub(ID_AT + 1, EPOCH_AT) ~= ARGV[1] then return OK .. '0' end

if struct.unpack('>I4', head, COUNT_AT + 1) == 0 then
  call('SETRANGE', key, ARGV[4], ARGV[3])
  call('SETRANGE', key, COUNT_AT, struct.pack('>I4', ARGV[2]))
end
return OK .. '1'
