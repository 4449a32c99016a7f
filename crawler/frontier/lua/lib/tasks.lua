-- A stored task, and its place in a queue.
-- A task's id is its fingerprint, so that a link is never queued twice. A task that may have a twin adds
-- `#<serial>`, and a pushed entry is `p<serial>`.
local tasks = {}

-- A link is a task that is not stored yet, as a list of these.
local FINGERPRINT, HOST, PAYLOAD, PRIORITY, FORCE, AGAIN = 1, 2, 3, 4, 5, 6
local SERIAL_DIGITS = 11 -- A queue's member is the serial in hex, then the id, so that ties go oldest first.

function tasks.pack(task)
  return cmsgpack.pack(task.serial, task.site, task.host, task.priority, task.forced, task.staleness, task.blame,
    task.suspect_at, task.payload)
end

function tasks.unpack(id, packed)
  local task = {id = id, fingerprint = id:match('^[^#]*'), pushed = id:sub(1, 1) == 'p'}
  task.serial, task.site, task.host, task.priority, task.forced, task.staleness, task.blame, task.suspect_at,
    task.payload = cmsgpack.unpack(packed)
  return task
end

function tasks.load(spider, id)
  local packed = call('HGET', key.tasks .. spider.tag, id)
  return packed and tasks.unpack(id, packed)
end

function tasks.save(spider, task)
  call('HSET', key.tasks .. spider.tag, task.id, tasks.pack(task))
end

-- Returns the task's queue, rank and member.
function tasks.place(spider, task)
  local queue = task.pushed and key.pushed .. spider.tag or queue_key(spider, task.host)
  local member = string.format('%0' .. SERIAL_DIGITS .. 'x', task.serial) .. task.id
  return queue, digits(task.suspect_at and SUSPECT_RANK or -task.priority), member
end

function tasks.first(spider, queue, least_rank)
  local member = call('ZRANGEBYSCORE', queue, digits(least_rank), 'inf', 'LIMIT', '0', '1')[1]
  return member and tasks.load(spider, member:sub(SERIAL_DIGITS + 1))
end

-- Whether the host is really due is found out when a node comes for it.
local function announce(spider, host, is_urgent)
  call('ZADD', key.due .. spider.tag, 'NX', digits(now), host)
  if is_urgent then
    call('ZADD', key.urgent .. spider.tag, 'NX', digits(now), host)
  end
end

local function enqueue(spider, task)
  local queue, rank, member = tasks.place(spider, task)
  call('ZADD', queue, rank, member)
  if not task.pushed then
    announce(spider, task.host, tonumber(rank) <= URGENT_RANK)
  end
end

-- If its page waits in the queue with a lower priority, the link takes that task's place.
function tasks.promote(spider, link)
  local task = tasks.load(spider, link[FINGERPRINT])
  if not task or task.priority >= link[PRIORITY] then
    return
  end
  local queue, _, member = tasks.place(spider, task)
  if call('ZSCORE', queue, member) then
    task.priority, task.payload = link[PRIORITY], link[PAYLOAD]
    tasks.save(spider, task)
    enqueue(spider, task)
  end
end

function tasks.put_back(spider, task, wait_ms)
  tasks.save(spider, task)
  if wait_ms and wait_ms > 0 then
    call('ZADD', key.waiting .. spider.tag, now_up + wait_ms, task.id)
  else
    enqueue(spider, task)
  end
  if not task.pushed then
    hosts.count_tasks(task.host, 1)
  end
end

function tasks.wake_retries(spider)
  local ready = due_members(key.waiting .. spider.tag, now, MOST_STEPS)
  for _, id in ipairs(ready) do
    enqueue(spider, tasks.load(spider, id))
  end
  call_with('ZREM', key.waiting .. spider.tag, ready)
end

-- Queues links, with a few commands for all of them.
-- A link with `twin` set shares its fingerprint with a pending task.
function tasks.create(spider, site, links, staleness)
  local state, records, by_host, is_urgent = change_spider(spider), {}, {}, {}
  local task = {site = site, staleness = staleness, blame = {}, suspect_at = false}
  for i, link in ipairs(links) do
    state.serial = state.serial + 1
    task.serial, task.id, task.host = state.serial, link[FINGERPRINT], link[HOST]
    task.payload, task.priority, task.forced = link[PAYLOAD], link[PRIORITY], link[FORCE]
    if task.forced or link.twin then
      task.id = task.id .. '#' .. state.serial
    end
    is_urgent[task.host] = is_urgent[task.host] or task.priority >= URGENT
    records[2 * i - 1], records[2 * i] = task.id, tasks.pack(task)
    local members = by_host[task.host] or {}
    local _, rank, member = tasks.place(spider, task)
    by_host[task.host], members[#members + 1], members[#members + 2] = members, rank, member
  end
  call_with('HSET', key.tasks .. spider.tag, records)
  for host, members in pairs(by_host) do
    call_with('ZADD', queue_key(spider, host), members)
    announce(spider, host, is_urgent[host])
    hosts.count_tasks(host, #members / 2)
  end
  state.pending = state.pending + #links
end

function tasks.create_pushed(spider, entry)
  local state = change_spider(spider)
  state.serial, state.pending = state.serial + 1, state.pending + 1
  local task = {id = 'p' .. state.serial, serial = state.serial, pushed = true, site = '', host = '', priority = 0,
    forced = true, staleness = 0, blame = {}, suspect_at = false, payload = entry}
  tasks.put_back(spider, task)
  return task
end
