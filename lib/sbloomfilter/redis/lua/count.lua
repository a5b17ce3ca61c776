-- Answers with a shard's head, its length, and the bits set among its cells. ARGV: where they end.
local bits = call('BITCOUNT', key, CELLS_AT, ARGV[1] - 1)
return OK .. struct.pack('>I4I4', call('STRLEN', key), bits) .. call('GETRANGE', key, 0, HEAD_SIZE - 1)
