-- Reads the spiders, and the time.
--
-- Keys   spiders (hash); runs (zset)
-- args   spider (optional: that one alone)
-- Reply  {names; horizons, each {spider, the start of its oldest run in progress}; now (steady time in ms)}
local names, horizons = spider_names(args.spider), {}
for i, name in ipairs(names) do
  horizons[i] = {name, first_score(load_spider(name).key.runs) or now_s}
end
return commit({names = names, horizons = horizons, now = now})
