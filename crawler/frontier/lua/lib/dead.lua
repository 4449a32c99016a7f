-- A task's end, and dead letters.
local dead = {}

-- A pushed entry belongs to no run.
local function count_pending(spider, task, change)
  local state = change_spider(spider)
  state.pending = state.pending + change
  if not task.pushed then
    local run = runs.enter(spider, task.site)
    run.state.pending = run.state.pending + change
  end
end

local function finish(spider, task)
  call('HDEL', spider.key.tasks, task.id)
  count_pending(spider, task, -1)
end

function dead.bury(spider, task, cause)
  finish(spider, task)
  spider.has_dead = true
  call('HSET', spider.key.dead, task.fingerprint, cmsgpack.pack({task.id, tasks.pack(task), cause}))
  call('ZADD', spider.key.deaths, now, task.fingerprint)
end

-- Returns the task and the cause, or nothing.
function dead.load(spider, fingerprint)
  local letter = read(spider.key.dead, fingerprint)
  if letter then
    return tasks.unpack(letter[1], letter[2]), letter[3]
  end
end

-- In the order of DeadLetter.
function dead.describe(spider, fingerprint, died_at)
  local task, cause = dead.load(spider, fingerprint)
  return {spider.name, task.site, task.host, task.payload, cause, tonumber(died_at) + skew_ms}
end

function dead.clear(spider, fingerprint)
  if spider.has_dead == nil then
    spider.has_dead = call('EXISTS', spider.key.dead) == 1
  end
  if spider.has_dead and call('HDEL', spider.key.dead, fingerprint) == 1 then
    call('ZREM', spider.key.deaths, fingerprint)
  end
end

-- Queues a dead letter, unless a later run has queued its fingerprint already.
function dead.revive(spider, task)
  dead.clear(spider, task.fingerprint)
  if call('HEXISTS', spider.key.tasks, task.id) == 0 then
    count_pending(spider, task, 1)
    tasks.put_back(spider, task)
  end
end
