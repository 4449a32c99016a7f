-- Gives one node its leases. A `hand` is what it asks for and gets: spider, want, holding, leases, turns,
-- `held_back` (a suspect is due, and the node is too busy for it) and `closed` (it is to get nothing more).
local dealer = {}

local PUSHED_KEY_COMMANDS = {
  list = {count = 'LLEN', pop = 'LPOP'},
  set = {count = 'SCARD', pop = 'SPOP'},
  zset = {count = 'ZCARD', pop = 'ZPOPMAX'},
}

-- Stores a lease, and returns it as wire.py reads it. A pushed entry has no host, and a turn has no task.
local function new_lease(hand, task, host)
  local token = string.format('%s%d:%s', nonce, #hand.leases + #hand.turns, task and task.id or '')
  call('HSET', key.leases, token, cmsgpack.pack({spider = hand.spider.name, task = task and task.id,
    site = task and task.site, turn = not task or nil, host = host and host.name, has_slot = host and true,
    leased_at = now, last_at = now + policy.max_lease_ms}))
  call('ZADD', key.expiries, digits(now + policy.lease_ms), token)
  local of_host = host and {host.name, hosts.limit(host), host.failures, host.throttle_ms or false}
  local of_task = task and {task.site, host and task.fingerprint or '0', task.payload, task.priority,
    task.suspect_at and true, host and runs.start_of(hand.spider, task.site) or 0}
  return {token, of_host or false, of_task or false}
end

local function take_from_host(spider, host)
  local next_rank = first_score(queue_key(spider, host.name))
  if not next_rank then
    call('ZREM', key.due .. spider.tag, host.name)
  end
  if not next_rank or next_rank > URGENT_RANK then
    call('ZREM', key.urgent .. spider.tag, host.name)
  end
  hosts.move_to_back(host, spider, next_rank)
  hosts.take_slot(host)
  hosts.count_tasks(host.name, -1)
end

local function give(hand, task, host)
  local queue, _, member = tasks.place(hand.spider, task)
  call('ZREM', queue, member)
  local state = change_spider(hand.spider)
  state.leased = state.leased + 1
  if host then
    take_from_host(hand.spider, host)
  end
  hand.closed = task.suspect_at and true
  hand.leases[#hand.leases + 1] = new_lease(hand, task, host)
end

-- Returns when the first of the hosts opens at which a turn was refused.
function dealer.deal_turns(hand, names)
  local due_at, refused = math.huge, {}
  for _, name in ipairs(names) do
    local host = hosts.load(name)
    if not refused[name] and hosts.take_turn(host) then
      hand.turns[#hand.turns + 1] = new_lease(hand, nil, host)
    else
      refused[name] = true
      if host.downloading < hosts.limit(host) then
        due_at = min(due_at, hosts.opens_at(host))
      end
    end
  end
  return due_at
end

-- The first task of a queue that this node may have.
local function choose(hand, queue)
  local task = tasks.first(hand.spider, queue, SUSPECT_RANK)
  if not (task and task.suspect_at and hand.holding + #hand.leases > 0) then
    return task
  end
  hand.held_back = true
  hand.closed = floor((now - task.suspect_at) / max(policy.lease_ms, DRAIN_MS)) % 2 == 0 -- `draining` in rules.py
  return not hand.closed and tasks.first(hand.spider, queue, SUSPECT_RANK + 1)
end

-- A task from each due host, longest due first, round after round.
local function deal_among(hand, due_key, served)
  local spider, steps = hand.spider, MOST_STEPS
  local passed_over = 0 -- Hosts that stay due, and so stay at the head of the order.
  while steps > 0 and #hand.leases < hand.want and not hand.closed do
    local due = due_members(due_key, now, hand.want - #hand.leases, passed_over)
    if #due == 0 then
      return
    end
    for _, name in ipairs(due) do
      local host = hosts.load(name)
      local admitted = hosts.admits(host, spider, served[name])
      local task = admitted and choose(hand, queue_key(spider, name))
      if task then
        served[name] = true
        give(hand, task, host)
      else
        steps, passed_over = steps - 1, passed_over + (admitted and 1 or 0)
      end
      if hand.closed then
        return
      end
    end
  end
end

function dealer.deal(hand)
  local served = {}
  deal_among(hand, key.urgent .. hand.spider.tag, served)
  deal_among(hand, key.due .. hand.spider.tag, served)
end

-- Entries that were claimed before, and then new ones from the `source` key, until the hand has `most` leases.
function dealer.deal_pushed(hand, source, most)
  while #hand.leases < most and not hand.closed do
    local task = choose(hand, key.pushed .. hand.spider.tag)
    if not task and source and not hand.closed then
      local entry = call(PUSHED_KEY_COMMANDS[source.type].pop, source.name)
      entry = type(entry) == 'table' and entry[1] or type(entry) == 'string' and entry
      task = entry and tasks.create_pushed(hand.spider, entry)
    end
    if not task then
      return
    end
    give(hand, task)
  end
end

function dealer.unclaimed(source)
  return source and call(PUSHED_KEY_COMMANDS[source.type].count, source.name) or 0
end
