-- Gives `once`, which answers a repeated write from the receipt of its first run. ARGV[3]: a token.
--
-- Receipts lie in the shard's own string, so they move, replicate and vanish only with its bits.
-- They form levels, each four times the size of the last, and a writer has a bucket in each.
-- Time passes in turns, one at a time, and a receipt expires at the third turn from its own.
-- So it lasts a whole turn even if the server's clock jumps.
local RECEIPT_START, TURNS, TURNS_KEPT = '>c8I4I4', '>I4I4I4', 3
local token = ARGV[3]

-- Each word is a 1 and then its answers, read as a binary number.
local function pack_answers(answers)
  local words = ''
  for first = 1, #answers, ANSWERS_PER_WORD do
    words = words .. struct.pack('>I4', tonumber('1' .. answers:sub(first, first + ANSWERS_PER_WORD - 1), 2))
  end
  return words .. string.rep('\0', 4 * ANSWER_WORDS - #words)
end

local function unpack_answers(bucket, at)
  local answers = ''
  for index = ANSWER_WORDS - 1, 0, -1 do
    local word = struct.unpack('>I4', bucket, at + 4 * index)
    while word > 1 do answers, word = word % 2 .. answers, math.floor(word / 2) end
  end
  return answers
end

-- Returns the first run's answers, or else nil and the first place that is free or this writer's.
-- A call that its writer has since given up is not run, and nobody waits for its answer.
local function search(levels, turn)
  local writer, call = struct.unpack('>c8I4', token)
  local hash, free = struct.unpack('>I4', token), nil
  for level = 1, #levels - 1 do
    local start = levels[level] + hash % ((levels[level + 1] - levels[level]) / BUCKET_SIZE) * BUCKET_SIZE
    local bucket = redis.call('GETRANGE', key, start, start + BUCKET_SIZE - 1)
    for at = 0, BUCKET_SIZE - 1, RECEIPT_SIZE do
      local owner, last_call, expiry, words_at = struct.unpack(RECEIPT_START, bucket, at + 1)
      if owner == writer then
        if last_call < call then return nil, free or start + at end
        return last_call == call and unpack_answers(bucket, words_at) or 'stale'
      end
      if not free and expiry <= turn then free = start + at end
    end
  end
  return nil, free
end

-- `work` takes the count of set bits, and returns its answers and the new count.
-- A run that answers no '1' has changed nothing, and needs no receipt.
local function once(work)
  local turn, turned_at, last_level_expiry = struct.unpack(TURNS, head, TURNS_AT + 1)
  local now = tonumber(redis.call('TIME')[1])
  if math.abs(now - turned_at) > RECEIPT_SECONDS then turn, turned_at = turn + 1, now end

  -- Where each level starts, and where the last one ends.
  local levels, size = { bits_end }, FIRST_LEVEL_SIZE
  while levels[#levels] + size <= length do levels[#levels + 1], size = levels[#levels] + size, size * 4 end

  local answers, place = search(levels, turn)
  if answers then return answers end
  local answers, used = work((struct.unpack('>I4', head, COUNT_AT + 1)))
  if not answers:find('1', 1, true) then return answers end

  -- A level is added when the writer has no place, and dropped when all its receipts have expired.
  local expiry, last_level = turn + TURNS_KEPT, levels[#levels - 1]
  if not place then
    place = levels[#levels] + struct.unpack('>I4', token) % (size / BUCKET_SIZE) * BUCKET_SIZE
    redis.call('SETRANGE', key, levels[#levels] + size - 1, '\0')
    remake('OR')
    last_level_expiry = expiry
  elseif place >= last_level then
    last_level_expiry = expiry
  elseif last_level_expiry <= turn then
    redis.call('SET', key, redis.call('GETRANGE', key, 0, last_level - 1), 'KEEPTTL')
    last_level_expiry = expiry
  end
  local turns = struct.pack(TURNS, turn, turned_at, last_level_expiry)
  redis.call('SETRANGE', key, COUNT_AT, struct.pack('>I4', used) .. turns)
  redis.call('SETRANGE', key, place, token .. struct.pack('>I4', expiry) .. pack_answers(answers))
  restore_expiry()
  return answers
end

