-- Answers with a shard's head, its length, and the bits set among its cells. ARGV: their first and last byte.
local bits = call('BITCOUNT', key, ARGV[1], ARGV[2])
return OK .. struct.pack('>I4I4', call('STRLEN', key), bits) .. call('GETRANGE', key, 0, HEAD_SIZE - 1)
