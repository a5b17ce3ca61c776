-- Moves a shard on to a later epoch. ARGV: the new stamp, the table's segments, when it expires,
-- and '1' if it may be uncommitted. Answers '0' if the shard is gone, or else '1'.
local stamp, found = ARGV[1], call('GETRANGE', key, 0, STAMP_SIZE - 1)
if found:sub(ID_AT + 1, EPOCH_AT) ~= stamp:sub(ID_AT + 1, EPOCH_AT) or #found < STAMP_SIZE then return OK .. '0' end
if found:byte(READY_AT + 1) == 0 and ARGV[4] ~= '1' then return OK .. '0' end

if struct.unpack('>I8', found, EPOCH_AT + 1) < struct.unpack('>I8', stamp, EPOCH_AT + 1) then
  expiring(ARGV[3], function()
    call('SETRANGE', key, 0, stamp)
    call('SETRANGE', key, SEGMENTS_AT, struct.pack('>I8', ARGV[2]))
  end)
end
return OK .. '1'
