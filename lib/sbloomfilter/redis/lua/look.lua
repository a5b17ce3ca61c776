-- Answers with the time and, unless the key is missing, its milliseconds to live, head and manifest.
return OK .. struct.pack('>i8i8I4', now(), call('PTTL', key), #head) .. head .. manifest
