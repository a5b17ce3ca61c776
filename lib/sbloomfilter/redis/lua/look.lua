-- Answers with nothing for a missing shard, or else with its milliseconds to live and its head.
if redis.call('EXISTS', key) == 0 then return OK end
return OK .. struct.pack('>i8', redis.call('PTTL', key)) .. redis.call('GETRANGE', key, 0, HEAD_SIZE - 1)
