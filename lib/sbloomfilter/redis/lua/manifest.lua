-- Reads a root's `head` and `manifest`. In a root of format 1, the header stands for the manifest.
local head = call('GETRANGE', key, 0, HEAD_SIZE - 1)
local version, has_table = head:sub(1, #MAGIC) == MAGIC and head:byte(READY_AT), head:sub(ID_AT + 1, EPOCH_AT):find('%Z')
local manifest, has_manifest = head:sub(1, COUNT_AT), false
if version == COMPACT_VERSION and not has_table then
  manifest, has_manifest = call('GETRANGE', key, COMPACT_HEAD_SIZE, -1), true
elseif version == ROOMY_VERSION and #head == HEAD_SIZE then
  local size = struct.unpack('>I4', head, MANIFEST_SIZE_AT + 1)
  manifest, has_manifest = call('GETRANGE', key, HEAD_SIZE, HEAD_SIZE + size - 1), true
end

-- A root that is also a shard of format 1 cannot become compact.
local function store_manifest(new)
  local heartbeat = has_manifest and head:sub(HEARTBEAT_AT + 1, HEARTBEAT_AT + 8) or struct.pack('>i8', 0)
  if not has_table then
    local start = MAGIC .. string.char(COMPACT_VERSION)
    return call('SET', key, start .. string.rep('\0', HEARTBEAT_AT - #start) .. heartbeat .. new)
  end
  call('SETRANGE', key, HEAD_SIZE, new)
  call('SETRANGE', key, HEARTBEAT_AT, heartbeat .. struct.pack('>I4', #new))
  call('SETRANGE', key, 0, MAGIC .. string.char(ROOMY_VERSION))
end

