-- Makes an empty shard that is not ready, and expires. ARGV: its stamp, the end of its cells, the
-- milliseconds to live, and the stamp of a stray that it may replace. Answers with the stamp of
-- anything else that is in the way.
local stamp, last = ARGV[1], ARGV[2] + FIRST_LEVEL_SIZE - 1
local found = call('GETRANGE', key, 0, STAMP_SIZE - 1)
if found:sub(ID_AT + 1, EPOCH_AT) == stamp:sub(ID_AT + 1, EPOCH_AT) then return OK end
if found ~= '' and found ~= ARGV[4] then return OK .. found end

if found ~= '' then
  -- After this write, a server that is out of memory lets the others pass.
  call('PERSIST', key)
  call('SET', key, '')
end
call('SETRANGE', key, last, '\0')
-- A string that has grown takes up to 1 MB of spare room, and the result of a BITOP takes none.
if found ~= '' then call('BITOP', 'OR', key, key) end
call('SETRANGE', key, 0, stamp)
call('PEXPIRE', key, ARGV[3])
return OK
