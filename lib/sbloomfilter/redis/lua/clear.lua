-- Zeroes the bits, and keeps the head, the receipts and the expiry. Answers '1'.
return OK .. once(function()
  local receipts = redis.call('GETRANGE', key, bits_end, -1)
  remake('XOR')
  redis.call('SETRANGE', key, 0, head)
  redis.call('SETRANGE', key, bits_end, receipts)
  return '1', 0
end)
