-- Notes in the root that a rebuilder is alive. ARGV: the id of what it builds.
if is_current and manifest:find(ARGV[1], 1, true) then call('SETRANGE', key, BEAT_AT, struct.pack('>i8', now())) end
return OK
