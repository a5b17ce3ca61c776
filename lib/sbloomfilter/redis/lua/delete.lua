-- Deletes a shard, unless it now belongs to another filter. ARGV: the filter's id.
if redis.call('GETRANGE', key, ID_AT, PROGRESS_AT - 1) == ARGV[1] then redis.call('UNLINK', key) end
return OK
