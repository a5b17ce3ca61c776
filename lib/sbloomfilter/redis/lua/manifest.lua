-- In a root of format 1, the header stands for the manifest.
local head = call('GETRANGE', key, 0, HEAD_SIZE - 1)
local manifest, is_current = head:sub(1, COUNT_AT), #head == HEAD_SIZE and head:sub(1, READY_AT) == MAGIC .. '\2'
if is_current then
  local size = struct.unpack('>I4', head, MANIFEST_SIZE_AT + 1)
  manifest = call('GETRANGE', key, HEAD_SIZE, HEAD_SIZE + size - 1)
end

