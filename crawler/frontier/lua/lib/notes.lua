-- Notes expire by the script's clock, and the sweep frees them.
-- They are written at maxmemory too: a crawl cannot drain without robots.txt.

-- Returns the text or false, and when it expires, if it does.
local function read_note(name)
  local expires_at = tonumber(call('ZSCORE', key.note_expiries, name))
  if expires_at and expires_at <= now then
    return false
  end
  return call('HGET', key.notes, name), expires_at
end

-- Without a text, the note is deleted. A `ttl_ms` of 0 keeps it.
local function write_note(name, text, ttl_ms)
  if text then
    call('HSET', key.notes, name, text)
  else
    call('HDEL', key.notes, name)
  end
  if text and ttl_ms > 0 then
    call('ZADD', key.note_expiries, now_up + ttl_ms, name)
  else
    call('ZREM', key.note_expiries, name)
  end
end
