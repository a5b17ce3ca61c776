-- Tests keys. ARGV, from the third: k, and the keys' bit offsets as MessagePack strings.
-- Answers '1' or '0' for each key.
local k, offsets, arguments, count = tonumber(ARGV[3]), { cmsgpack.unpack(ARGV[4]) }, {}, 0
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
return OK .. table.concat(answers)
