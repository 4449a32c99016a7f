-- A lease, from when it is given until it is settled or expires. A token is `<text of the call><number>:<task id>`.
-- A pushed entry has no host, and a turn has no task. Nor has a lease whose task was reset.
local leases, loaded_leases = {}, {}

local function unpack_lease(token, packed)
  local spider, task, site, host, is_turn, has_slot, failed, leased_at, last_at, expires_at = cmsgpack.unpack(packed)
  return {token = token, spider = spider, task = task, site = site, host = host, is_turn = is_turn,
    has_slot = has_slot, failed = failed, leased_at = leased_at, last_at = last_at, expires_at = expires_at}
end

local function write_lease(lease)
  put(key.leases, lease.token, loaded_leases[lease.token] and cmsgpack.pack(lease.spider, lease.task, lease.site,
    lease.host, lease.is_turn, lease.has_slot, lease.failed, lease.leased_at, lease.last_at, lease.expires_at))
end

-- Returns false if it is not held.
function leases.load(token)
  if loaded_leases[token] == nil then
    local packed = call('HGET', key.leases, token)
    loaded_leases[token] = packed and unpack_lease(token, packed)
  end
  return loaded_leases[token]
end

-- From what HGETALL or HSCAN gave, before any lease is loaded.
function leases.load_all(entries)
  local all = {}
  for i = 1, #entries, 2 do
    local lease = unpack_lease(entries[i], entries[i + 1])
    all[#all + 1], loaded_leases[lease.token] = lease, lease
  end
  return all
end

function leases.save(lease)
  changed(lease, write_lease)
end

local function extend(lease)
  lease.expires_at = min(now + policy.lease_ms, lease.last_at)
  leases.save(lease)
  if lease.expires_at < first_expiry_at then
    first_expiry_at = lease.expires_at
    call('HSET', key.meta, 'expiry_at', first_expiry_at)
  end
end

function leases.create(token, spider, task, host)
  loaded_leases[token] = {token = token, spider = spider.name, task = task and task.id, site = task and task.site or '',
    host = host and host.name, is_turn = not task, has_slot = host and true, failed = false, leased_at = now,
    last_at = now + policy.max_lease_ms}
  extend(loaded_leases[token])
end

local function set_blame(task, blame)
  task.blame = blame
  task.suspect_at = #blame >= policy.alone_after and (task.suspect_at or now)
end

local function drop(lease, ended_at, is_expired)
  loaded_leases[lease.token] = false
  leases.save(lease)
  if lease.has_slot then
    hosts.free_slot(lease.host, ended_at, is_expired)
  end
  if lease.task then
    local state = change_spider(load_spider(lease.spider))
    state.leased = state.leased - 1
  end
end

local function expire(lease)
  drop(lease, lease.expires_at, true)
  if not lease.task then
    return
  end
  local spider = load_spider(lease.spider)
  local task = tasks.load(spider, lease.task)
  if lease.leased_at >= (tonumber(call('HGET', key.meta, 'outage_at')) or 0) then
    task.blame[#task.blame + 1] = lease.expires_at >= lease.last_at and TOO_OLD or lease.token
  end
  set_blame(task, task.blame)
  if #task.blame < policy.max_expiries then
    tasks.put_back(spider, task)
  else
    dead.bury(spider, task, (EXPIRED_CAUSE:gsub('{}', #task.blame)))
  end
end

-- Returns expired leases of every spider: a dead node of one may hold a slot that another needs.
-- Nodes renew early, so all leases are looked through about once in a lease's length. That costs less than an index.
function leases.expire()
  if now < first_expiry_at then
    return
  end
  local all = leases.load_all(call('HGETALL', key.leases))
  table.sort(all, function(one, other) return one.expires_at < other.expires_at end)
  for _, lease in ipairs(all) do
    if lease.expires_at > now then
      first_expiry_at = lease.expires_at
      return call('HSET', key.meta, 'expiry_at', first_expiry_at)
    end
    expire(lease)
  end
  first_expiry_at = math.huge
  call('HDEL', key.meta, 'expiry_at')
end

-- `values` has the fields of one DownloadEnd after those of the other: a table for each would cost more than its work.
function leases.end_downloads(spider, values)
  local their_hosts, report = {}, {}
  for first = 1, #values, 11 do
    report.token, report.host, report.delay_ms, report.slots, report.ago_ms, report.pause_ms, report.reason,
      report.failed, report.sent, report.origin, report.throttle_ms = unpack(values, first, first + 10)
    local lease = leases.load(report.token)
    lease = lease and lease.host == report.host and lease
    their_hosts[hosts.end_download(spider, report, lease)] = true
    if lease then
      leases.save(lease)
    end
  end
  for host in pairs(their_hosts) do
    hosts.save(host)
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
  local lease = leases.load(token)
  if not (lease and (lease.task or lease.is_turn)) then
    forgive(spider, token)
    return false
  end
  extend(lease)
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
  local lease = leases.load(token)
  if not lease then
    forgive(asker, token)
    return LOST, ''
  elseif not lease.task then
    drop(lease, now_up)
    return lease.is_turn and DONE or LOST, ''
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
      leases.save(lease)
      return FULL, ''
    end
  end
  drop(lease, now_up)
  end_task(spider, task, settlement)
  return DONE, added
end
