-- Deletes a key.
call('UNLINK', key)
return OK
