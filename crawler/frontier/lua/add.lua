-- Marks and queues tasks that no page of this partition led to.
--
-- Keys   spiders, sites, starts, seen, tasks, hosts, notes (hashes); runs, idle, barren, queue, due, urgent, backlog,
--        clocks, note_expiries (zsets)
-- args   spider; since_s (optional); batches, each with site and links (see lib/tasks.lua). One that comes from a page
--        of another partition has joins_s, the start of that page's run, and may have a receipt: the name of a note
--        under which a repeat finds the first reply.
-- Reply  for each batch, an Added or SEEN_EARLIER, as a digit, for each link. False if a link is to be queued and there
--        is no room: then none of the batch was queued or marked.
local spider, has_room, replies = load_spider(args.spider), begin_writes(), {}

for i, batch in ipairs(args.batches) do
  local added = batch.receipt and read_note(batch.receipt)
  if not added and batch.joins_s then
    added = runs.add_forwarded(spider, batch.site, batch.joins_s, batch.links, has_room)
  elseif not added then
    added = runs.add(runs.enter(spider, batch.site, args.since_s), batch.links, has_room, 0, true)
  end
  if added and batch.receipt then
    write_note(batch.receipt, added, policy.max_lease_ms)
  end
  replies[i] = added or false
end
return commit(replies)
