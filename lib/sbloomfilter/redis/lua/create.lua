-- Makes an empty shard that is not ready, and expires. ARGV: its stamp, the end of its cells, the
-- milliseconds to live, '1' if it takes the memory of a dropped shard, and the stamp of a stale shard that
-- it may replace. Answers with the stamp of anything else that is in the way.
local stamp, size = ARGV[1], ARGV[2] + FIRST_LEVEL_SIZE
local found = call('GETRANGE', key, 0, STAMP_SIZE - 1)
if found:sub(ID_AT + 1, EPOCH_AT) == stamp:sub(ID_AT + 1, EPOCH_AT) then return OK end
if found ~= '' and found ~= ARGV[5] then return OK .. found end

local function info(section, field)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and tonumber(text:match('\n' .. field .. ':(%d+)')) or 0
end

-- Going past maxmemory would evict other programs' keys, or refuse their writes. A server that has
-- evicted before is a cache, where that is usual. A batch's buffers take up to three more shards.
local function has_room()
  local most = info('memory', 'maxmemory')
  if most == 0 then return true end
  local used = info('memory', 'used_memory') - info('memory', 'mem_not_counted_for_evict')
  return used + 4 * size <= most or info('stats', 'evicted_keys') > 0
end

if ARGV[4] == '1' or found ~= '' then
  -- After this write, a server that is out of memory lets the others pass.
  call('PERSIST', key)
elseif size > SMALL_SHARD and not has_room() then
  return redis.error_reply('OOM the new shards of a Bloom filter would not fit in maxmemory')
end

if found ~= '' then call('SET', key, '') end
call('SETRANGE', key, size - 1, '\0')
-- A string that has grown takes up to 1 MB of spare room, and the result of a BITOP takes none.
if found ~= '' then call('BITOP', 'OR', key, key) end
call('SETRANGE', key, 0, stamp)
call('PEXPIRE', key, ARGV[3])
return OK
