-- Reads one host's dead letters from a slice of one spider's, newest first.
--
-- Keys   dead (hash); deaths (zset)
-- args   spider; host; first (the slice's place)
-- Reply  {the letters, each in the order of DeadLetter; the next slice's place, or false at the end}
local SLICE = 1000
local spider, letters = load_spider(args.spider), {}

local deaths = call('ZREVRANGE', spider.key.deaths, args.first, args.first + SLICE - 1, 'WITHSCORES')
for i = 1, #deaths, 2 do
  local letter = dead.describe(spider, deaths[i], deaths[i + 1])
  if letter[3] == args.host then
    letters[#letters + 1] = letter
  end
end
return commit({letters, #deaths == 2 * SLICE and args.first + SLICE})
