-- Notes in the root that a rebuilder is alive. ARGV: the id of what it builds. Answers '1', or '0' if
-- the root does not have that.
if not (has_manifest and manifest:find(ARGV[1], 1, true)) then return OK .. '0' end
call('SETRANGE', key, HEARTBEAT_AT, struct.pack('>i8', now()))
return OK .. '1'
