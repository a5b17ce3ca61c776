-- Makes an empty shard that is not ready, and expires. ARGV: its stamp, its size, the
-- milliseconds to live, '1' if it takes the memory of a dropped shard, and the stamp of a stale shard that
-- it may replace. Answers with the stamp of anything else that is in the way.
local stamp, size = ARGV[1], tonumber(ARGV[2])
local found = call('GETRANGE', key, 0, STAMP_SIZE - 1)
if found:sub(ID_AT + 1, EPOCH_AT) == stamp:sub(ID_AT + 1, EPOCH_AT) then return OK end
if found ~= '' and found ~= ARGV[5] then return OK .. found end

if ARGV[4] == '1' or found ~= '' then
  -- After this write, a server that is out of memory lets the others pass.
  call('PERSIST', key)
elseif not has_room(size) then
  return no_room
end

if found ~= '' then call('SET', key, '') end
call('SETRANGE', key, size - 1, '\0')
-- A string that has grown takes up to 1 MB of spare room, and the result of a BITOP takes none.
if found ~= '' then call('BITOP', 'OR', key, key) end
call('SETRANGE', key, 0, stamp)
call('PEXPIRE', key, ARGV[3])
return OK
