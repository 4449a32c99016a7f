-- Reads the spiders' names and the time.
--
-- Keys   spiders (hash)
-- args   spider (optional: that one alone)
-- Reply  {names, steady time in ms}
return commit({spider_names(args.spider), now})
