-- Applies a node's Report and leases due tasks, as one step. With nothing to say or give, it changes only the stamp.
--
-- Keys   all of redis/keys.py but `notes`, `note_expiries` and `nodes`; the pushed key (list, set or zset)
-- args   spider; ended (DownloadEnds); store_mark {last_id, position}; renew (tokens); pushed {name, type};
--        settled (each: how = ack | release | bury, token, links, and that settlement's fields); want; holding; turns;
--        outage (the node could not reach Redis since its last report); server (the run id of Redis, if just read)
-- Reply  {settled = {{Outcome, digits}}, lost, turns, leases, pending, next_due_ms, generation, epoch}
-- Error  PUSHED <type>, if the pushed key has another type. Nothing was written.
local spider, source = load_spider(args.spider), args.pushed

if source then
  local found = call('TYPE', source.name).ok
  if found ~= 'none' and found ~= source.type then
    return redis.error_reply('PUSHED ' .. found)
  end
end

local has_room = begin_writes()

-- Leases from before an outage or a restart expire through no fault of their tasks.
local last_server = args.server and call('HGET', key.meta, 'server')
local is_restarted = last_server and last_server ~= args.server
if args.outage or is_restarted then
  call('HSET', key.meta, 'outage_at', now)
end
if is_restarted then
  restarted_at = now_up
  call('HSET', key.meta, 'restarted_at', restarted_at)
end
if args.server then
  call('HSET', key.meta, 'server', args.server)
end
leases.expire()

for _, report in ipairs(args.ended) do
  hosts.end_download(spider, report)
end

local mark = args.store_mark
if mark and tonumber(mark[1]) >= (tonumber(call('HGET', key.meta, 'store_id')) or 0) then
  call('HSET', key.meta, 'store_id', mark[1], 'store_position', mark[2])
end

local hand = {spider = spider, want = args.want, holding = args.holding, leases = {}, turns = {}}
local settled, lost = {}, {}
for i, settlement in ipairs(args.settled) do
  settled[i] = {leases.settle(spider, settlement, has_room)}
  if settled[i][1] == FULL then
    hand.holding = hand.holding + 1
  end
end
for _, token in ipairs(args.renew) do
  if not leases.renew(spider, token) then
    lost[#lost + 1] = token
  end
end

local due_at = dealer.deal_turns(hand, args.turns)

-- Pushed entries get half of the hand, and whatever the hosts leave. A claimed entry becomes tasks, which need room.
tasks.wake_retries(spider)
local pushed_due = has_room and dealer.unclaimed(source) + call('EXISTS', key.pushed .. spider.tag) > 0
if pushed_due then
  dealer.deal_pushed(hand, source, math.ceil(hand.want / 2))
end
dealer.deal(hand)
if pushed_due then
  dealer.deal_pushed(hand, source, hand.want)
end

local unclaimed = dealer.unclaimed(source)
due_at = min(due_at, first_score(key.due .. spider.tag) or math.huge, first_score(key.waiting .. spider.tag) or math.huge)
if pushed_due and unclaimed + call('EXISTS', key.pushed .. spider.tag) > 0 then
  due_at = now
end
return commit({
  settled = settled,
  lost = lost,
  turns = hand.turns,
  leases = hand.leases,
  pending = spider.state.pending + unclaimed,
  next_due_ms = due_at < math.huge and not hand.held_back and max(due_at - now, 0) or nil,
  generation = spider.state.generation,
  epoch = spider.state.epoch,
})
