-- Gives `once`, which answers a repeated write from the idempotency record of its first run. It reads a
-- request id, the shard's stamp, the end of its cells, and the view's deadline.
--
-- Idempotency records lie in the shard's own string, so they move, replicate and vanish only with its cells.
-- They form levels, each four times the size of the last, and a writer has a bucket in each.
-- A shard counts intervals of 61 seconds or more, and a record expires three intervals after its own.
-- A jump of the server's clock advances that count by one, so a record outlasts a whole interval.
local packed = ARGV[1]
local request_id, stamp, cells_end, deadline, at = struct.unpack('<Bc0Bc0dd', packed)
local is_compact = stamp:byte(READY_AT) == COMPACT_VERSION

-- Redis takes several times as long to turn a number into an argument.
local function digits(number) return string.format('%d', number) end

-- Each word is a 1 and then its answers, read as a binary number. A word of 0 ends them.
local function pack_answers(answers)
  local words = ''
  for first = 1, #answers, ANSWERS_PER_WORD do
    words = words .. struct.pack('>I4', tonumber('1' .. answers:sub(first, first + ANSWERS_PER_WORD - 1), 2))
  end
  return words .. (#words < 4 * ANSWER_WORDS and '\0\0\0\0' or '')
end

local function unpack_answers(bucket, at)
  local answers = ''
  for index = 0, ANSWER_WORDS - 1 do
    local word, part = struct.unpack('>I4', bucket, at + 4 * index), ''
    if word == 0 then break end
    while word > 1 do part, word = word % 2 .. part, math.floor(word / 2) end
    answers = answers .. part
  end
  return answers
end

-- The start and size of the writer's bucket in a level.
local function bucket_in(start, level_size, hash)
  local size = math.min(level_size, BUCKET_SIZE)
  return start + hash % (level_size / size) * size, size
end

-- The start and size of the writer's nth bucket. One lies before the cells, which a shard of format 1
-- has no room for. It spares a small shard any level, and a full one the allocator's next size.
local function bucket_at(levels, nth, hash)
  local before_cells = is_compact and 1 or 2
  if nth ~= before_cells then
    local level = nth < before_cells and nth or nth - 1
    return bucket_in(levels[level], levels[level + 1] - levels[level], hash)
  end
  if is_compact then return COMPACT_HEAD_SIZE, COMPACT_LEVEL_SIZE end
  if not key:find('}:%d+$') then return 0, 0 end
  return HEAD_SIZE + math.floor(hash / 16) % SPARE_BUCKETS * SPARE_BUCKET_SIZE, SPARE_BUCKET_SIZE
end

-- Returns the first run's answers, or else nil and the first offset that is free or this writer's.
-- A call that its writer has since given up is not run, and nobody waits for its answer.
-- Buckets fill in order, so no record lies beyond an offset that was never used.
local function search(levels, interval)
  local writer, number = struct.unpack('>c8I4', request_id)
  local hash, free = struct.unpack('>I4', request_id), nil
  for nth = 1, (is_compact or #levels > 1) and #levels or 0 do
    local start, size = bucket_at(levels, nth, hash)
    local bucket = size > 0 and call('GETRANGE', key, digits(start), digits(start + size - 1))
    for at = 0, size - 1, IDEMPOTENCY_RECORD_SIZE do
      local owner, last_number, expiry, words_at = struct.unpack('>c8I4I4', bucket, at + 1)
      if owner == writer then
        if last_number < number then return nil, free or start + at end
        return last_number == number and unpack_answers(bucket, words_at) or 'stale'
      end
      if not free and expiry <= interval then free = start + at end
      if expiry == 0 then return nil, free end
    end
  end
  return nil, free
end

-- A BITOP of the shard with itself takes no spare room, but drops the expiry. Returns that expiry.
local function lengthen(length)
  local left = call('PTTL', key)
  call('SETRANGE', key, length - 1, '\0')
  call('BITOP', 'OR', key, key)
  return left >= 0 and digits(now() + left)
end

-- `work` takes the head. It returns its answers, and the new count if it needs an idempotency record.
-- If it returns nothing, an older shard was stale.
local function once(work)
  local head, length = call('GETRANGE', key, '0', 'HEAD_SIZE'), call('STRLEN', key)
  if head:sub(ID_AT + 1, EPOCH_AT) ~= stamp:sub(ID_AT + 1, EPOCH_AT) or length < HEAD_SIZE then return STALE end
  local time, interval, began_at, last_level_expiry = now(), struct.unpack('>I4I4I4', head, INTERVALS_AT + 1)
  if math.abs(time / 1000 - began_at) > IDEMPOTENCY_SECONDS + 1 then interval, began_at = interval + 1, time / 1000 end

  -- Where each level starts, and where the last one ends.
  local levels, size = { cells_end }, FIRST_LEVEL_SIZE
  if is_compact and cells_end <= SMALL_SHARD then size = COMPACT_LEVEL_SIZE end
  while levels[#levels] + size <= length do levels[#levels + 1], size = levels[#levels] + size, size * 4 end

  local answers, offset = search(levels, interval)
  if answers then return OK .. answers end
  if head:sub(1, STAMP_SIZE) ~= stamp then return STALE end
  if length < cells_end then return DAMAGED end
  if time >= deadline then return LATE end
  local answers, used = work(head)
  if not used then return answers and OK .. answers or STALE end

  -- A level is added when the writer finds no room, and dropped when all its records have expired.
  local expiry, last_level, expires_at = interval + 3, levels[#levels - 1] or cells_end, nil
  if not offset then
    offset = bucket_in(levels[#levels], size, (struct.unpack('>I4', request_id)))
    expires_at, last_level_expiry = lengthen(levels[#levels] + size), expiry
  elseif offset >= last_level then
    last_level_expiry = expiry
  elseif last_level_expiry <= interval and #levels > (is_compact and 1 or 2) then
    call('SET', key, call('GETRANGE', key, 0, last_level - 1), 'KEEPTTL')
    last_level_expiry = expiry
  end
  call('SETRANGE', key, 'COUNT_AT', struct.pack('>I4I4I4I4', used, interval, began_at, last_level_expiry) .. request_id)
  call('SETRANGE', key, digits(offset), request_id .. struct.pack('>I4', expiry) .. pack_answers(answers))
  if expires_at then call('PEXPIREAT', key, expires_at) end
  return OK .. answers
end

