-- Adds keys. ARGV, from the fourth: k, the keys' bit offsets as MessagePack strings, and the limit
-- on set bits. Answers '1' for each key that was new, '0' for each that was not, and 'F' for all
-- from the first new key that finds the shard full.
local k, offsets, limit = tonumber(ARGV[4]), { cmsgpack.unpack(ARGV[5]) }, tonumber(ARGV[6])

local function add(used)
  local answers, done = {}, 0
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
      if full and clear > 0 then return table.concat(answers), used end
      used, answers[#answers + 1] = used + clear, clear > 0 and '1' or '0'
    end
    done = last
  end
  return table.concat(answers), used
end

local answers = once(add)
return OK .. answers .. string.rep('F', #offsets / k - #answers)
