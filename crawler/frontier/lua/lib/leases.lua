-- A lease once it is given: renewed, and then settled or expired. A token is `<random text>:<task id>`.
local leases = {}

local function set_blame(task, blame)
  task.blame = blame
  task.suspect_at = #blame >= policy.alone_after and (task.suspect_at or now)
end

local function drop(token, lease, ended_at, is_expired)
  call('HDEL', key.leases, token)
  call('ZREM', key.expiries, token)
  if lease.has_slot then
    hosts.free_slot(lease.host, ended_at, is_expired)
  end
  if lease.task then
    local state = change_spider(load_spider(lease.spider))
    state.leased = state.leased - 1
  end
end

-- Returns expired leases of every spider: a dead node of one may hold a slot that another needs.
function leases.expire()
  local expired = call('ZRANGEBYSCORE', key.expiries, '-inf', now, 'WITHSCORES')
  for i = 1, #expired, 2 do
    local token, expires_at = expired[i], tonumber(expired[i + 1])
    local lease = read(key.leases, token)
    drop(token, lease, expires_at, true)
    if lease.task then
      local spider = load_spider(lease.spider)
      local task = tasks.load(spider, lease.task)
      if lease.leased_at >= (tonumber(call('HGET', key.meta, 'outage_at')) or 0) then
        task.blame[#task.blame + 1] = expires_at >= lease.last_at and TOO_OLD or token
      end
      set_blame(task, task.blame)
      if #task.blame < policy.max_expiries then
        tasks.put_back(spider, task)
      else
        dead.bury(spider, task, (EXPIRED_CAUSE:gsub('{}', #task.blame)))
      end
    end
  end
end

-- The holder of an expired lease has spoken, so the task did not crash it.
local function forgive(spider, token)
  local id = token:match(':(.*)') or ''
  local alive = tasks.load(spider, id)
  local task = alive or dead.load(spider, id:match('^[^#]*'))
  for place, blamed in ipairs(task and task.blame or {}) do
    if blamed == token then
      table.remove(task.blame, place)
      set_blame(task, task.blame)
      if not alive then
        return dead.revive(spider, task)
      end
      local queue, rank, member = tasks.place(spider, task)
      call('ZADD', queue, 'XX', rank, member)
      return tasks.save(spider, task)
    end
  end
end

function leases.renew(spider, token)
  local lease = read(key.leases, token)
  if not (lease and (lease.task or lease.turn)) then
    forgive(spider, token)
    return false
  end
  call('ZADD', key.expiries, min(now + policy.lease_ms, lease.last_at), token)
  return true
end

local function end_task(spider, task, settlement)
  local run = not task.pushed and runs.enter(spider, task.site)
  if settlement.kind and not task.forced then
    runs.mark(run, task.fingerprint, settlement.kind)
  end
  task.payload = settlement.payload or task.payload
  if settlement.how == 'ack' then
    if run and settlement.page then
      runs.count_page(run, settlement.items)
    end
    finish(spider, task)
    dead.clear(spider, task.fingerprint)
  elseif settlement.how == 'bury' then
    task.blame = {}
    dead.bury(spider, task, settlement.cause)
  else
    tasks.put_back(spider, task, settlement.wait_ms)
  end
end

-- Returns an Outcome, and what `runs.add` says of the links.
function leases.settle(asker, settlement, has_room)
  local token = settlement.token
  local lease = read(key.leases, token)
  if not lease then
    forgive(asker, token)
    return LOST, ''
  elseif not lease.task then
    drop(token, lease, now_up)
    return lease.turn and DONE or LOST, ''
  end
  local spider, added = load_spider(lease.spider), ''
  local task = tasks.load(spider, lease.task)
  local links = settlement.links
  if links then
    -- A task that steps aside for one that must go first, such as robots.txt: the queue cannot drain without it.
    has_room = has_room or (settlement.how == 'release' and #links == 1 and links[1][FORCE])
    local run = runs.enter(spider, task.site)
    added = runs.add(run, links, has_room, task.staleness, settlement.fresh, settlement.redirect)
    if not added then
      lease.last_at = now + policy.max_lease_ms -- Waiting for room is not the task's fault.
      call('HSET', key.leases, token, cmsgpack.pack(lease))
      return FULL, ''
    end
  end
  drop(token, lease, now_up)
  end_task(spider, task, settlement)
  return DONE, added
end
