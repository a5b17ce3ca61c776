-- Changes keys' cells. It reads the limit on cells in use, the number of keys, the action (Add, add
-- if New, Delete, Uncount or Try), the values in a cell and the layout. For one key, the older shards
-- follow. Then come the keys' blocks. Answers '1' for each key that was new or is deleted, and '0' for
-- each other, as far as the first new key that finds the shard full.
local limit, keys, action, base, blocks, width, at = struct.unpack('<ddc1BBB', packed, at)
local byte, unpack_next = string.byte, struct.unpack
-- Counters go both ways, so a late copy of a write that changed none could still change one.
local needs_record = base > 2 and action ~= 'T'

-- Adds `step` to one key's cells. A bit is a counter that sticks at 1. Returns where the next key
-- starts, how many of the cells were zero, and how many were one.
local function visit(key, at, blocks, width, step)
  local format, zeros, ones = '<' .. string.rep('I4', 2 * width), 0, 0
  for _ = 1, blocks do
    local from, to, dirty
    from, to, at = unpack_next('ss', packed, at)
    local words = { unpack_next(format, call('GETRANGE', key, from, to)) }
    for cell = at, at + 2 * width - 1, 2 do
      local index, shift = byte(packed, cell, cell + 1)
      local unit, word = 2 ^ shift, words[index]
      local value = word % (unit * base)
      if value < unit then zeros = zeros + 1 elseif value < 2 * unit then ones = ones + 1 end
      if step ~= 0 and value < unit * (base - 1) and value + step * unit >= 0 then
        words[index], dirty = word + step * unit, true
      end
    end
    at = at + 2 * width
    if dirty then needs_record = call('SETRANGE', key, from, struct.pack(format, unpack(words))) end
  end
  return at, zeros, ones
end

return once(function(head)
  local used, answers, is_older = struct.unpack('>I4', head, COUNT_AT + 1), {}, false
  for shard = 2, #KEYS do
    local stamp, stop_if_found, blocks, width, zeros
    stamp, stop_if_found, blocks, width, at = unpack_next('Bc0BBB', packed, at)
    if call('GETRANGE', KEYS[shard], '0', 'STAMP_SIZE'):sub(1, STAMP_SIZE) ~= stamp then return end
    at, zeros = visit(KEYS[shard], at, blocks, width, 0)
    if zeros == 0 and stop_if_found == 1 then return '0' end
    is_older = is_older or zeros == 0
  end

  for index = 1, keys do
    local start, zeros, ones = at
    if action ~= 'A' or used > limit then at, zeros, ones = visit(key, start, blocks, width, 0) end
    if action == 'D' or action == 'U' then
      local deletes = zeros == 0 and (action == 'D' or ones == 0)
      if deletes then used = used - select(3, visit(key, start, blocks, width, -1)) end
      answers[index] = deletes and '1' or '0'
    else
      if used > limit and zeros > 0 then break end
      if action == 'A' or action == 'N' and zeros > 0 then at, zeros = visit(key, start, blocks, width, 1) end
      used, answers[index] = used + zeros, zeros > 0 and not is_older and '1' or '0'
    end
  end
  return table.concat(answers), needs_record and used
end)
