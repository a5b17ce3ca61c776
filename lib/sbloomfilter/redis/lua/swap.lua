-- Changes the root. ARGV: the manifest that it must have, the new one ('' deletes it), and when it
-- expires. Answers '1' if it then has the new one, or else '0'.
local expected, new = ARGV[1], ARGV[2]
if manifest ~= expected then return OK .. (manifest == new and '1' or '0') end
if new == '' then
  call('UNLINK', key)
  return OK .. '1'
end

expiring(ARGV[3], function() store_manifest(new) end)
return OK .. '1'
