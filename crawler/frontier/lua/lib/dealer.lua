-- Gives one node its leases. A `hand` is what it asks for and gets: spider, want, holding, only_urgent, leases, turns,
-- `held_back` (a suspect is due, and the node is too busy for it) and `closed` (it is to get nothing more).
local dealer = {}

local PUSHED_KEY_COMMANDS = {
  list = {count = 'LLEN', pop = 'LPOP'},
  set = {count = 'SCARD', pop = 'SPOP'},
  zset = {count = 'ZCARD', pop = 'ZPOPMAX'},
}

-- Stores a lease, and returns it as wire.py reads it.
local function new_lease(hand, task, host)
  local token = string.format('%s%d:%s', nonce, #hand.leases + #hand.turns, task and task.id or '')
  leases.create(token, hand.spider, task, host)
  local of_host = host and {host.name, hosts.limit(host), host.failures, host.throttle_ms}
  local of_task = task and {task.site, host and task.fingerprint or '0', task.payload, task.priority,
    task.suspect_at and true, host and runs.start_of(hand.spider, task.site) or 0}
  return {token, of_host or false, of_task or false}
end

local function take_from_host(spider, host, count, has_more)
  if not has_more then
    call('ZREM', spider.key.due, host.name)
  end
  if hosts.has_urgent(spider) and not (has_more and first_score(queue_key(spider, host.name)) <= URGENT_RANK) then
    call('ZREM', spider.key.urgent, host.name)
  end
  hosts.move_to_back(host, spider, has_more)
  hosts.take_slots(host, count)
  hosts.count_tasks(host.name, -count)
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

-- Leases the first tasks of a queue that this node may have, up to `most`. Returns whether there were any.
-- With `only_urgent`, it stops before the queue's backlog.
local function give(hand, queue, most, host, only_urgent)
  local spider, members = hand.spider, call('ZRANGE', queue, '0', digits(most))
  local queued, task = #members, members[1] and tasks.of_member(spider, members[1]) -- Counted up to `most` + 1.
  if task and task.suspect_at and hand.holding + #hand.leases > 0 then
    hand.held_back = true
    hand.closed = floor((now - task.suspect_at) / max(policy.lease_ms, DRAIN_MS)) % 2 == 0 -- `draining` in rules.py
    members = hand.closed and {} or call('ZRANGEBYSCORE', queue, SUSPECT_RANK + 1, 'inf', 'LIMIT', 0, most)
    task = members[1] and tasks.of_member(spider, members[1])
  end
  local count = 0
  while task and (count == 0 or not only_urgent or task.priority >= URGENT) do
    count, hand.closed = count + 1, task.suspect_at and true
    hand.leases[#hand.leases + 1] = new_lease(hand, task, host)
    task = count < most and not hand.closed and members[count + 1] and tasks.of_member(spider, members[count + 1])
  end
  if count == 0 then
    return false
  end
  call_with('ZREM', queue, members, count)
  local state = change_spider(spider)
  state.leased = state.leased + count
  if host then
    take_from_host(spider, host, count, queued > count)
  end
  return true
end

-- Longest due first. A host with no delay fills its free slots at once: its pages then come back together, and the
-- records of the host and its site are read and written once for them all.
local function deal_among(hand, due_key, served, only_urgent)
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
      local most = min(hosts.room(host), hand.want - #hand.leases)
      if admitted and give(hand, queue_key(spider, name), most, host, only_urgent) then
        served[name] = true
      else
        steps, passed_over = steps - 1, passed_over + (admitted and 1 or 0)
      end
      if hand.closed or #hand.leases == hand.want then
        return
      end
    end
  end
end

function dealer.deal(hand)
  local served = {}
  if hosts.has_urgent(hand.spider) then
    deal_among(hand, hand.spider.key.urgent, served, true)
  end
  if not hand.only_urgent then
    deal_among(hand, hand.spider.key.due, served)
  end
end

-- Entries that were claimed before, and then new ones from the `source` key, until the hand has `most` leases.
function dealer.deal_pushed(hand, source, most)
  while #hand.leases < most and not hand.closed do
    if not give(hand, hand.spider.key.pushed, 1) then
      local entry = source and not hand.closed and call(PUSHED_KEY_COMMANDS[source.type].pop, pushed_key)
      entry = type(entry) == 'table' and entry[1] or type(entry) == 'string' and entry
      if not entry then
        return
      end
      tasks.create_pushed(hand.spider, entry)
    end
  end
end

function dealer.unclaimed(source)
  return source and call(PUSHED_KEY_COMMANDS[source.type].count, pushed_key) or 0
end
