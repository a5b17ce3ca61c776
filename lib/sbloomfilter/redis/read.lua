-- Tests keys. ARGV: the header's stamp, k, and the keys' bit offsets as MessagePack strings.
-- Replies with '1' or '0' for each key, or with 'G' if the shard is gone.
local key, k = KEYS[1], tonumber(ARGV[2])
if redis.call('GETRANGE', key, '0', '15') ~= ARGV[1] then return 'G' end

local offsets, arguments, count = { cmsgpack.unpack(ARGV[3]) }, {}, 0
for index = 1, #offsets do
  arguments[count + 1], arguments[count + 2], arguments[count + 3] = 'GET', 'u1', offsets[index]
  count = count + 3
end
local bits, answers = redis.call('BITFIELD_RO', key, unpack(arguments)), {}
for first = 1, #bits, k do
  local answer = '1'
  for index = first, first + k - 1 do
    if bits[index] == 0 then answer = '0' end
  end
  answers[#answers + 1] = answer
end
return table.concat(answers)
