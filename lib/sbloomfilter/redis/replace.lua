-- Writes a whole shard. ARGV: the header that it must have now ('' for none, '*' for any), the
-- new header, the byte at which the bits start, their length, the bits ('' for zeros), and the
-- milliseconds to live ('0' for ever, '' for as long as it has now).
-- Replies with the header that the shard has afterwards.
local key, header, start, length, bits = KEYS[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]
local current = redis.call('GETRANGE', key, 0, 159)
if ARGV[1] ~= '*' and current ~= ARGV[1] then return current end

local ttl = ARGV[6] ~= '' and ARGV[6] or string.format('%d', redis.call('PTTL', key))
-- A server that is out of memory refuses a script only at its first write, and never a DEL.
redis.call('SETRANGE', key, 0, header)
-- A string that is made at its full size takes no spare room. One that grows takes up to 1 MB.
redis.call('DEL', key)
redis.call('SETRANGE', key, start + length - 1, '\0')
redis.call('SETRANGE', key, 0, header)
if bits ~= '' then
  redis.call('SETRANGE', key, start, bits)
  redis.call('SETRANGE', key, 160, struct.pack('>I4', redis.call('BITCOUNT', key, start, -1)))
end
if tonumber(ttl) > 0 then redis.call('PEXPIRE', key, ttl) end
return header
