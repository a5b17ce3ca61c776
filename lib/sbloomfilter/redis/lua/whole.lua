-- Starts each script that uses the bits. ARGV: the header's stamp, and the end of the bits.
local head, bits_end = redis.call('GETRANGE', key, 0, HEAD_SIZE - 1), tonumber(ARGV[2])
if head:sub(1, PROGRESS_AT) ~= ARGV[1] then return GONE end
-- Redis reads zeros past the end of a string.
local length = redis.call('STRLEN', key)
if length < bits_end then return DAMAGED end

