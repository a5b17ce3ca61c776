-- Checks the count against the bits. ARGV, from the third: how many bytes of them to fetch.
-- Answers with the count and those bytes.
local count, wanted = struct.pack('>I4', redis.call('BITCOUNT', key, BITS_AT, bits_end - 1)), tonumber(ARGV[3])
if count ~= head:sub(COUNT_AT + 1, COUNT_AT + #count) then return DAMAGED end
return OK .. count .. redis.call('GETRANGE', key, BITS_AT, BITS_AT + wanted - 1)
