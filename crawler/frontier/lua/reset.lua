-- Forgets tasks, marks, runs and dead letters. Host clocks stay.
--
-- Keys   all of redis/keys.py but `nodes`
-- args   spider (optional; without it, all spiders, the notes and the store mark)
-- Reply  true
local only = args.spider

local function forget_queues(spider)
  for _, name in ipairs(call('ZRANGE', key.due .. spider.tag, 0, -1)) do
    hosts.count_tasks(name, 0 - call('ZCARD', queue_key(spider, name)))
    call('UNLINK', queue_key(spider, name))
  end
  for _, id in ipairs(call('ZRANGE', key.waiting .. spider.tag, 0, -1)) do
    local task = tasks.load(spider, id)
    if task and not task.pushed then
      hosts.count_tasks(task.host, -1)
    end
  end
end

local function forget(spider)
  forget_queues(spider)
  for _, site in ipairs(call('ZRANGE', key.runs .. spider.tag, 0, -1)) do
    call('UNLINK', starts_key(spider, site))
  end
  for _, name in ipairs({'tasks', 'due', 'urgent', 'waiting', 'pushed', 'sites', 'runs', 'idle', 'barren', 'dead',
      'deaths'}) do
    call('UNLINK', key[name] .. spider.tag)
  end
  marks.forget(spider)
  spider.state.pending, spider.state.leased, spider.state.epoch = 0, 0, nonce
end

begin_writes()
for _, name in ipairs(spider_names(only)) do
  forget(load_spider(name))
end

-- A download in flight keeps its slot until it ends or its lease expires.
local slots_held = {}
for _, token in ipairs(call('ZRANGE', key.expiries, 0, -1)) do
  local lease = read(key.leases, token)
  if not lease then
    call('ZREM', key.expiries, token)
  elseif (only or lease.spider) == lease.spider then
    lease.task = nil
    call('HSET', key.leases, token, cmsgpack.pack(lease))
  end
  if lease and lease.has_slot then
    slots_held[lease.host] = (slots_held[lease.host] or 0) + 1
  end
end

-- Counting slots afresh repairs a host whose lease was evicted. Writing it brings it before the sweep again.
for _, name in ipairs(call('HKEYS', key.hosts)) do
  local host = hosts.load(name)
  host.downloading = slots_held[name] or 0
  changed(host, write_host)
end

if not only then
  call('UNLINK', key.notes, key.note_expiries, key.backlog)
  call('HDEL', key.meta, 'store_id', 'store_position')
end
return commit(true)
