-- Writes and deletes notes.
--
-- Keys   notes (hash); note_expiries (zset)
-- args   notes, each {name, text or false to delete it}; ttl_ms (0 keeps them)
-- Reply  true
begin_writes()
for _, note in ipairs(args.notes) do
  write_note(note[1], note[2], args.ttl_ms)
end
return commit(true)
