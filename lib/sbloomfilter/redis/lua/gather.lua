-- Answers with ranges of shards. It reads the view's deadline, and for each key a number of ranges
-- and those ranges, of which the first is the stamp.
local packed, unpack_next, pieces, count = ARGV[1], struct.unpack, { OK }, 1
local deadline, at = unpack_next('<d', packed)
if deadline < math.huge and now() >= deadline then return LATE end

for shard = 1, #KEYS do
  local key, ranges, from, to = KEYS[shard]
  ranges, at = unpack_next('<d', packed, at)
  for piece = count + 1, count + ranges do
    from, to, at = unpack_next('ss', packed, at)
    pieces[piece] = call('GETRANGE', key, from, to)
  end
  if pieces[count + 1] == '' then return STALE end
  count = count + ranges
end
return table.concat(pieces)
