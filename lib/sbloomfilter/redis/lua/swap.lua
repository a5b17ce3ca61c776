-- Changes a shard's state. ARGV: how its state must start now, the new state, and the milliseconds
-- to live (-1 for ever, -2 as it is). Answers '1' if it then has the new state, or else '0'.
local expected, state, lifetime = ARGV[1], ARGV[2], ARGV[3]
local current = redis.call('GETRANGE', key, 0, #state - 1)
if current == state then return OK .. '1' end
if current:sub(1, #expected) ~= expected then return OK .. '0' end

if lifetime == '-2' then lifetime = string.format('%d', redis.call('PTTL', key)) end
-- A server that is out of memory refuses a script only at its first write, and never a PERSIST.
-- So a filter can still be condemned there.
redis.call('PERSIST', key)
redis.call('SETRANGE', key, 0, state)
if lifetime ~= '-1' then redis.call('PEXPIRE', key, lifetime) end
return OK .. '1'
