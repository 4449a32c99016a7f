-- Forgets tasks, marks, runs and dead letters. Host clocks stay.
--
-- Keys   all of redis/keys.py but `nodes`
-- args   epoch (the new one); spider (optional; without it, all spiders, the notes and the store mark)
-- Reply  true
local only = args.spider

local function forget_queues(spider)
  for _, name in ipairs(call('ZRANGE', spider.key.due, 0, -1)) do
    hosts.count_tasks(name, 0 - call('ZCARD', queue_key(spider, name)))
    call('UNLINK', queue_key(spider, name))
  end
  for _, id in ipairs(call('ZRANGE', spider.key.waiting, 0, -1)) do
    local task = tasks.load(spider, id)
    if task and not task.pushed then
      hosts.count_tasks(task.host, -1)
    end
  end
end

local function forget(spider)
  forget_queues(spider)
  for _, site in ipairs(call('ZRANGE', spider.key.runs, 0, -1)) do
    call('UNLINK', starts_key(spider, site))
  end
  for _, name in ipairs({'tasks', 'due', 'urgent', 'waiting', 'pushed', 'sites', 'runs', 'idle', 'barren', 'dead',
      'deaths'}) do
    call('UNLINK', spider.key[name])
  end
  marks.forget(spider)
  spider.state.pending, spider.state.leased, spider.state.epoch = 0, 0, args.epoch
end

begin_writes()
for _, name in ipairs(spider_names(only)) do
  forget(load_spider(name))
end

-- A download in flight keeps its slot until it ends or its lease expires.
local slots_held = {}
for _, lease in ipairs(leases.load_all(call('HGETALL', key.leases))) do
  if (only or lease.spider) == lease.spider then
    lease.task = false
    leases.save(lease)
  end
  if lease.has_slot then
    slots_held[lease.host] = (slots_held[lease.host] or 0) + 1
  end
end

-- Counting slots afresh repairs a host whose lease was evicted. Writing it brings it before the sweep again.
for _, name in ipairs(call('HKEYS', key.hosts)) do
  local host = hosts.load(name)
  host.downloading = slots_held[name] or 0
  if not only then
    host.backlog = 0
  end
  changed(host, write_host)
end

if not only then
  call('UNLINK', key.notes, key.note_expiries, key.backlog)
  call('HDEL', key.meta, 'store_id', 'store_position')
end
return commit(true)
