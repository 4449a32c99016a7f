-- Queues a slice of one spider's dead letters again, with a clean record.
--
-- Keys   dead, tasks, spiders, sites, hosts (hashes); deaths, queue, due, urgent, runs, idle, barren, backlog, clocks (zsets)
-- args   spider; host (optional); cursor (of HSCAN; optional); before (ms; letters that died later stay)
-- Reply  {the next cursor ('0' at the end), how many were requeued}
local spider = load_spider(args.spider)

begin_writes()
local scan, count = call('HSCAN', spider.key.dead, args.cursor or '0', 'COUNT', 1000), 0
for i = 1, #scan[2], 2 do
  local task = dead.load(spider, scan[2][i])
  local is_chosen = task and (args.host or task.host) == task.host
  if is_chosen and tonumber(call('ZSCORE', spider.key.deaths, task.fingerprint)) <= args.before then
    task.blame, task.suspect_at, task.staleness, count = {}, false, 0, count + 1
    dead.revive(spider, task)
    local host = hosts.load(task.host)
    if host.failures > 0 then
      host.failures = 0
      hosts.save(host)
    end
  end
end
return commit({scan[1], count})
