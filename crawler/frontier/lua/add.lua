-- Marks and queues tasks that no leased page led to.
--
-- Keys   spiders, sites, starts, seen, tasks (hashes); runs, idle, barren, queue, due, urgent, backlog (zsets)
-- args   spider; site; tasks, as links (see lib/tasks.lua); since_s (optional)
-- Reply  an Added or SEEN_EARLIER, as a digit, for each task
-- Error  OOM, if a task is to be queued and there is no room. Nothing was queued or marked.
local spider, site = load_spider(args.spider), args.site

local has_room = begin_writes()
local added = runs.add(runs.enter(spider, site, args.since_s), args.tasks, has_room, 0, true)
if not added then
  return redis.error_reply('OOM no room for tasks')
end
return commit(added)
