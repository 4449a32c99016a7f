-- Reads notes. It writes only to renew one that has less than half of `renew_ms` left.
--
-- Keys   notes (hash); note_expiries (zset)
-- args   names; renew_ms (0 renews none)
-- Reply  for each name, the text or false
local texts = {}
for i, name in ipairs(args.names) do
  local text, expires_at = read_note(name)
  if text and args.renew_ms > 0 and (expires_at or now) < now + args.renew_ms / 2 then
    begin_writes()
    write_note(name, text, args.renew_ms)
  end
  texts[i] = text
end
return commit(texts)
