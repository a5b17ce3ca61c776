-- Deletes a shard, unless it now belongs to another filter. ARGV: the filter's id.
if redis.call('GETRANGE', KEYS[1], 8, 15) ~= ARGV[1] then return 0 end
return redis.call('UNLINK', KEYS[1])
