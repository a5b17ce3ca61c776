-- A server that is out of memory refuses a script only at its first write, and never a PERSIST.
-- So `change` still runs there. `at` is in milliseconds, or '' for never.
local function expiring(at, change)
  call('PERSIST', key)
  change()
  if at ~= '' then call('PEXPIREAT', key, at) end
end

