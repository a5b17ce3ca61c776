local function info(section, field)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and tonumber(text:match('\n' .. field .. ':(%d+)')) or 0
end

-- Going past maxmemory would evict other programs' keys, or refuse their writes. A server that has
-- evicted before is a cache, where that is usual. A batch's buffers take up to three more shards.
local function has_room(size)
  local most = size > SMALL_SHARD and info('memory', 'maxmemory') or 0
  if most == 0 then return true end
  local used = info('memory', 'used_memory') - info('memory', 'mem_not_counted_for_evict')
  return used + 4 * size <= most or info('stats', 'evicted_keys') > 0
end

local no_room = redis.error_reply('OOM the new shards of a Bloom filter would not fit in maxmemory')

