-- Reads a snapshot. Its cost depends on `limit` and the number of spiders, not on the size of the crawl.
--
-- Keys   spiders, sites, dead, hosts, leases (hashes); barren, deaths, backlog, clocks (zsets)
-- args   limit
-- Reply  {spiders, sites, dead, hosts, host_count}; Python sorts the lists and cuts them to the limit
local limit = args.limit

local reply = {spiders = {}, sites = {}, dead = {}, hosts = {}, host_count = call('ZCARD', key.backlog)}

local function highest(zset, above, ...)
  return call('ZREVRANGEBYSCORE', zset, 'inf', above, 'LIMIT', 0, limit, ...)
end

for _, name in ipairs(spider_names()) do
  local spider = load_spider(name)
  local state, letters = spider.state, call('ZCARD', spider.key.deaths)
  if state.pending + letters + call('EXISTS', spider.key.sites) > 0 then
    table.insert(reply.spiders, {name, state.pending - state.leased, state.leased, letters})
  end
  for _, site in ipairs(due_members(spider.key.barren, 'inf', limit)) do
    table.insert(reply.sites, {name, site, read(spider.key.sites, site), skew_ms})
  end
  local deaths = highest(spider.key.deaths, '-inf', 'WITHSCORES')
  for i = 1, #deaths, 2 do
    table.insert(reply.dead, dead.describe(spider, deaths[i], deaths[i + 1]))
  end
end

local listed = {}
local function list_host(name)
  if not listed[name] then
    local host = hosts.load(name)
    listed[name] = true
    table.insert(reply.hosts, {name, host.backlog, host.downloading,
      max(hosts.opens_at(host) - now, 0), host.delay_ms, host.failures, host.reason, host.slots})
  end
end
for _, name in ipairs(highest(key.backlog, 0)) do
  list_host(name)
end
for _, name in ipairs(highest(key.clocks, now + 1)) do
  list_host(name)
end
for _, lease in ipairs(leases.load_all(call('HSCAN', key.leases, 0, 'COUNT', limit + 1)[2])) do
  if lease.has_slot then
    list_host(lease.host)
  end
end
return commit(reply)
