-- Makes a shard if it is missing. ARGV: its header, the end of its bits, the bits ('' for zeros),
-- and the milliseconds to live. Answers '1' if the shard then has that header, or else '0'.
local header, bits_end, bits = ARGV[1], tonumber(ARGV[2]), ARGV[3]
if redis.call('EXISTS', key) == 1 then
  return OK .. (redis.call('GETRANGE', key, 0, HEADER_SIZE - 1) == header and '1' or '0')
end

-- A string that is made at its full size takes no spare room. One that grows takes up to 1 MB.
redis.call('SETRANGE', key, bits_end + FIRST_LEVEL_SIZE - 1, '\0')
redis.call('PEXPIRE', key, ARGV[4])
redis.call('SETRANGE', key, 0, header)
redis.call('SETRANGE', key, NAMESPACE_KEPT_AT, '\1')
if bits ~= '' then
  redis.call('SETRANGE', key, BITS_AT, bits)
  redis.call('SETRANGE', key, COUNT_AT, struct.pack('>I4', redis.call('BITCOUNT', key, BITS_AT, bits_end - 1)))
end
return OK .. '1'
