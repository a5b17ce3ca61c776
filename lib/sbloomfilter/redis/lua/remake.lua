-- Gives `remake`, which puts a BITOP of the shard with itself in its place. The result takes no
-- spare room, and replicas get a short command in place of the bytes. BITOP drops the expiry, so
-- the script must end with `restore_expiry`: any sooner, that could delete the key under it.
local expires_at

local function remake(operation)
  local now, left = redis.call('TIME'), redis.call('PTTL', key)
  if left >= 0 then expires_at = string.format('%d', now[1] * 1000 + math.floor(now[2] / 1000) + left) end
  redis.call('BITOP', operation, key, key, key)
end

local function restore_expiry()
  if expires_at then redis.call('PEXPIREAT', key, expires_at) end
end

