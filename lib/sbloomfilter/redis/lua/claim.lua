-- Settles who won a key, when a rebuild's old filter did not answer all its racers. ARGV: the id of
-- the replacement, and claims. A claim is 1 if it rests on the old filter or else 0, and then a digest.
-- Answers '1' for each, unless the other sort of claim came first.
local time, life, answers = now(), 1000 * (IDEMPOTENCY_SECONDS + 1), {}
call('ZREMRANGEBYSCORE', key, '-inf', time - life)
for index = 2, #ARGV do
  local sort, name = ARGV[index]:byte(), ARGV[1] .. ARGV[index]:sub(2)
  local is_taken = call('ZSCORE', key, name .. 1 - sort)
  if not is_taken then call('ZADD', key, time, name .. sort) end
  answers[index - 1] = is_taken and '0' or '1'
end
call('PEXPIRE', key, life)
return OK .. table.concat(answers)
