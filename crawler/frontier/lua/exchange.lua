-- Applies a partition's share of a Report and leases due tasks, as one step. With nothing to say or give, it changes
-- only the stamp.
--
-- Keys   all of redis/keys.py but `notes`, `note_expiries` and `nodes`; the pushed key (list, set or zset)
-- args   spider, and any of: ended (see lib/leases.lua); store_mark {last_id, position}; renew (tokens);
--        pushed {name, type}; settled (each: how = ack | release | bury, token, links, and its fields that are set);
--        turns; want, holding and only_urgent; outage (the node could not reach Redis since its last report)
-- Reply  {settled = {{Outcome, digits}}, lost, turns, leases, pending, serial, generation, epoch}, and if they apply:
--        held_back and closed (see lib/dealer.lua); due_in_ms, urgent_in_ms and turn_in_ms, negative if overdue
-- Error  PUSHED <type>, if the pushed key has another type. Nothing was written.
local spider, source, none = load_spider(args.spider), args.pushed, {}

if source then
  local found = call('TYPE', pushed_key).ok
  if found ~= 'none' and found ~= source.type then
    return redis.error_reply('PUSHED ' .. found)
  end
end

local has_room = begin_writes()

-- Leases from before an outage expire through no fault of their tasks.
if args.outage then
  call('HSET', key.meta, 'outage_at', now)
end
leases.expire()
leases.end_downloads(spider, args.ended or none)

local mark = args.store_mark
if mark and tonumber(mark[1]) >= (tonumber(call('HGET', key.meta, 'store_id')) or 0) then
  call('HSET', key.meta, 'store_id', mark[1], 'store_position', mark[2])
end

local hand = {spider = spider, want = args.want or 0, holding = args.holding or 0, only_urgent = args.only_urgent,
  leases = {}, turns = {}}
local settled, lost = {}, {}
for i, settlement in ipairs(args.settled or none) do
  settled[i] = {leases.settle(spider, settlement, has_room)}
  if settled[i][1] == FULL then
    hand.holding = hand.holding + 1
  end
end
for _, token in ipairs(args.renew or none) do
  if not leases.renew(spider, token) then
    lost[#lost + 1] = token
  end
end

local turn_at = dealer.deal_turns(hand, args.turns or none)

-- Pushed entries get half of the hand, and whatever the hosts leave. A claimed entry becomes tasks, which need room.
local function is_pushed_due()
  return has_room and dealer.unclaimed(source) + call('EXISTS', spider.key.pushed) > 0
end

local retry_at = tasks.wake_retries(spider)
local has_pushed = is_pushed_due()
if has_pushed then
  dealer.deal_pushed(hand, source, math.ceil(hand.want / 2))
end
dealer.deal(hand)
if has_pushed and not hand.only_urgent then
  dealer.deal_pushed(hand, source, hand.want)
end

local function time_until(at)
  return at < math.huge and at - now or nil
end

local pushed_at = has_pushed and is_pushed_due() and now or math.huge
return commit({
  settled = settled,
  lost = lost,
  turns = hand.turns,
  leases = hand.leases,
  held_back = hand.held_back,
  closed = hand.closed,
  pending = spider.state.pending + dealer.unclaimed(source),
  serial = spider.state.serial,
  due_in_ms = time_until(min(pushed_at, retry_at, first_score(spider.key.due) or math.huge)),
  urgent_in_ms = time_until(min(pushed_at, hosts.has_urgent(spider) and first_score(spider.key.urgent) or math.huge)),
  turn_in_ms = time_until(turn_at),
  generation = spider.state.generation,
  epoch = spider.state.epoch,
})
