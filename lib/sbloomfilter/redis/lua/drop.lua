-- Deletes a shard, unless it now belongs to another table. ARGV: the table's id, and when the key
-- expires if it is also the root, which loses only its cells. With no ARGV, it deletes the claims.
if not ARGV[1] then
  call('UNLINK', key)
  return OK
end

local found = call('GETRANGE', key, 0, EPOCH_AT - 1)
if found:sub(ID_AT + 1) ~= ARGV[1] then return OK end

if not ARGV[2] then
  call('UNLINK', key)
elseif found:byte(READY_AT + 1) == 1 then
  expiring(ARGV[2], function()
    call('SET', key, call('GETRANGE', key, 0, ROOMY_CELLS_AT - 1))
    call('SETRANGE', key, READY_AT, '\0')
  end)
end
return OK
