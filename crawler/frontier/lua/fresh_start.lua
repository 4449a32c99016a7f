-- Reads a time that lies after all of a spider's marks.
--
-- Keys   spiders (hash)
-- args   spider
-- Reply  Unix time in s
local start_s = now_s
for keep_s, until_s in pairs(load_spider(args.spider).state.lifetimes) do
  start_s = max(start_s, until_s - tonumber(keep_s) + 1)
end
return commit(start_s)
