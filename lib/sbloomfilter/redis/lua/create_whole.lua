-- Makes a root and its shards in one step, unless any of the keys exists. The shards follow the root in
-- KEYS. ARGV: the manifest, when the root expires, and each shard's first bytes, size and expiry.
-- Answers '1' or '0'.
for _, other in ipairs(KEYS) do
  if call('STRLEN', other) > 0 then return OK .. '0' end
end
for at = 3, #ARGV, 3 do
  if not has_room(tonumber(ARGV[at + 1])) then return no_room end
end

store_manifest(ARGV[1])
if ARGV[2] ~= '' then call('PEXPIREAT', key, ARGV[2]) end
for at = 3, #ARGV, 3 do
  local shard = KEYS[1 + at / 3]
  call('SETRANGE', shard, ARGV[at + 1] - 1, '\0')
  call('SETRANGE', shard, 0, ARGV[at])
  if ARGV[at + 2] ~= '' then call('PEXPIREAT', shard, ARGV[at + 2]) end
end
return OK .. '1'
