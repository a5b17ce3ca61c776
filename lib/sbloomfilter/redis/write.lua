-- Adds keys. ARGV: the header's stamp, k, the keys' bit offsets as MessagePack strings, the
-- limit on set bits, and a token: 5 bytes for the writer and 3 for this call.
-- Replies with '1' for each key that was new and '0' for each that was not, and stops short at
-- a new key that finds the shard full. 'G' says that the shard is gone, and 'R' that this
-- very call has run before.
local key, k, limit, token = KEYS[1], tonumber(ARGV[2]), tonumber(ARGV[4]), ARGV[5]
local header = redis.call('GETRANGE', key, '0', '163')
if header:sub(1, 16) ~= ARGV[1] then return 'G' end

-- The last token of each recent writer: 64 buckets of 16, newest first.
local bucket = 192 + token:byte(1) % 64 * 128
local recent = redis.call('GETRANGE', key, bucket, bucket + 127)
local ours = recent:find(token:sub(1, 5), 1, true)
if not ours or ours % 8 ~= 1 then
  ours = 121
elseif recent:sub(ours, ours + 7) == token then
  return 'R'
end

local offsets, answers = { cmsgpack.unpack(ARGV[3]) }, {}
local used_before = struct.unpack('>I4', header, 161)
local used, done = used_before, 0
while done < #offsets do
  -- As many keys as surely fit go in one command. In a full shard, one key is only tested.
  local full = used > limit
  local last = math.min(#offsets, done + k * (full and 1 or math.floor((limit - used) / k) + 1))
  local arguments, count = {}, 0
  for index = done + 1, last do
    arguments[count + 1], arguments[count + 2], arguments[count + 3] = full and 'GET' or 'SET', 'u1', offsets[index]
    count = count + 3
    if not full then
      count = count + 1
      arguments[count] = '1'
    end
  end
  local bits = redis.call('BITFIELD', key, unpack(arguments))
  for first = 1, #bits, k do
    local clear = k
    for index = first, first + k - 1 do clear = clear - bits[index] end
    if full and clear > 0 then
      last = #offsets
      break
    end
    used, answers[#answers + 1] = used + clear, clear > 0 and '1' or '0'
  end
  done = last
end

if used > used_before then
  redis.call('SETRANGE', key, '160', struct.pack('>I4', used))
  redis.call('SETRANGE', key, bucket, token .. recent:sub(1, ours - 1))
end
return table.concat(answers)
