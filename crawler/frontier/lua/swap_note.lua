-- Writes or deletes a note, if it still has the text that the caller read.
--
-- Keys   notes (hash); note_expiries (zset)
-- args   name; old and new (each optional: without it there is no note); ttl_ms (0 keeps it)
-- Reply  whether it did
if read_note(args.name) ~= (args.old or false) then
  return commit(false)
end
begin_writes()
write_note(args.name, args.new, args.ttl_ms)
return commit(true)
