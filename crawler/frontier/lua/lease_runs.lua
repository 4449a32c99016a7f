-- Reads which run each lease belongs to, so that another partition can queue its page's links.
--
-- Keys   leases, sites, spiders (hashes)
-- args   tokens
-- Reply  for each token that is still held, {site, the start of its run in s}
local found = {}
for _, token in ipairs(args.tokens) do
  local lease = leases.load(token)
  if lease and lease.task and lease.expires_at > now then
    found[token] = {lease.site, lease.host and runs.start_of(load_spider(lease.spider), lease.site) or now_s}
  end
end
return commit(found)
