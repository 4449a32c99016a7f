-- A stored task, and its place in a queue.
-- A task's id is its fingerprint, so that a link is never queued twice. A task that may have a twin adds
-- `#<serial>`, and a pushed entry is `p<serial>`.
local tasks = {}

-- A link is a task that is not stored yet, as a list of these.
local FINGERPRINT, HOST, PAYLOAD, PRIORITY, FORCE, AGAIN = 1, 2, 3, 4, 5, 6
local SERIAL_DIGITS = 11 -- A queue's member is the serial in hex, then the id, so that ties go oldest first.
local MEMBER_FORM = '%0' .. SERIAL_DIGITS .. 'x'

function tasks.pack(task)
  return cmsgpack.pack(task.serial, task.site, task.host, task.priority, task.forced, task.staleness, task.blame,
    task.suspect_at, task.payload)
end

function tasks.unpack(id, packed)
  local serial, site, host, priority, forced, staleness, blame, suspect_at, payload = cmsgpack.unpack(packed)
  return {id = id, fingerprint = id:match('^[^#]*'), pushed = id:sub(1, 1) == 'p', serial = serial, site = site,
    host = host, priority = priority, forced = forced, staleness = staleness, blame = blame, suspect_at = suspect_at,
    payload = payload}
end

function tasks.load(spider, id)
  local packed = call('HGET', spider.key.tasks, id)
  return packed and tasks.unpack(id, packed)
end

function tasks.save(spider, task)
  call('HSET', spider.key.tasks, task.id, tasks.pack(task))
end

local function member_of(serial, id)
  return string.format(MEMBER_FORM, serial) .. id
end

-- Returns the task's queue, rank and member.
function tasks.place(spider, task)
  local queue = task.pushed and spider.key.pushed or queue_key(spider, task.host)
  return queue, digits(task.suspect_at and SUSPECT_RANK or -task.priority), member_of(task.serial, task.id)
end

function tasks.of_member(spider, member)
  return tasks.load(spider, member:sub(SERIAL_DIGITS + 1))
end

-- Whether the host is really due is found out when a node comes for it.
local function announce(spider, host, is_urgent)
  call('ZADD', spider.key.due, 'NX', digits(now), host)
  if is_urgent then
    call('ZADD', spider.key.urgent, 'NX', digits(now), host)
    spider.has_urgent = true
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
    call('ZADD', spider.key.waiting, now_up + wait_ms, task.id)
  else
    enqueue(spider, task)
  end
  if not task.pushed then
    hosts.count_tasks(task.host, 1)
  end
end

-- Returns when the next retry is ready.
function tasks.wake_retries(spider)
  local ready_at = first_score(spider.key.waiting) or math.huge
  if ready_at > now then
    return ready_at
  end
  local ready = due_members(spider.key.waiting, now, MOST_STEPS)
  for _, id in ipairs(ready) do
    enqueue(spider, tasks.load(spider, id))
  end
  call_with('ZREM', spider.key.waiting, ready)
  return first_score(spider.key.waiting) or math.huge
end

-- Queues links, with a few commands for all of them.
-- A link with `twin` set shares its fingerprint with a pending task.
function tasks.create(spider, site, links, staleness)
  local state, records, by_host, is_urgent, no_blame = change_spider(spider), {}, {}, {}, {}
  for i, link in ipairs(links) do
    local serial, id, host, priority = state.serial + i, link[FINGERPRINT], link[HOST], link[PRIORITY]
    if link[FORCE] or link.twin then
      id = id .. '#' .. serial
    end
    is_urgent[host] = is_urgent[host] or priority >= URGENT
    records[2 * i - 1] = id
    records[2 * i] = cmsgpack.pack(serial, site, host, priority, link[FORCE], staleness, no_blame, false, link[PAYLOAD])
    local members = by_host[host] or {}
    by_host[host], members[#members + 1], members[#members + 2] = members, digits(-priority), member_of(serial, id)
  end
  call_with('HSET', spider.key.tasks, records)
  for host, members in pairs(by_host) do
    call_with('ZADD', queue_key(spider, host), members)
    announce(spider, host, is_urgent[host])
    hosts.count_tasks(host, #members / 2)
  end
  state.serial, state.pending = state.serial + #links, state.pending + #links
end

function tasks.create_pushed(spider, entry)
  local state = change_spider(spider)
  state.serial, state.pending = state.serial + 1, state.pending + 1
  local task = {id = 'p' .. state.serial, serial = state.serial, pushed = true, site = '', host = '', priority = 0,
    forced = true, staleness = 0, blame = {}, suspect_at = false, payload = entry}
  tasks.put_back(spider, task)
end
