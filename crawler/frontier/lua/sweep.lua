-- Frees a slice of outdated marks, expired notes, silent nodes, idle hosts, and sites that are long gone.
--
-- Keys   spiders, seen, notes, nodes, hosts, sites, dead (hashes); runs, idle, barren, deaths, note_expiries,
--        clocks (zsets)
-- args   horizons, each {spider, the start of a run that is in progress in some partition}
-- Reply  whether more of the pass is left
local SLICE, BUCKETS_PER_SLICE = 500, 50

local function sweep_nodes()
  local nodes = call('HGETALL', key.nodes)
  for i = 1, #nodes, 2 do
    if cmsgpack.unpack(nodes[i + 1])[1] < now - QUIET_MS then
      call('HDEL', key.nodes, nodes[i])
    end
  end
end

local function sweep_notes()
  local expired = due_members(key.note_expiries, now, SLICE)
  call_with('HDEL', key.notes, expired)
  call_with('ZREM', key.note_expiries, expired)
  return #expired == SLICE
end

-- A host that is still in use leaves `clocks` too. It is back in there when it is next written.
local function sweep_hosts()
  local listed = due_members(key.clocks, now - QUIET_MS - 1, SLICE)
  call_with('ZREM', key.clocks, listed)
  for _, name in ipairs(listed) do
    local host = hosts.load(name)
    if host.clock >= now - QUIET_MS then
      call('ZADD', key.clocks, digits(host.clock), name)
    elseif host.downloading + host.backlog == 0 then
      call('HDEL', key.hosts, name)
    end
  end
  return #listed == SLICE
end

local function sweep_sites(spider)
  local keys = spider.key
  local sites = due_members(keys.idle, now_s - GONE_MS / 1000, SLICE)
  call_with('HDEL', keys.sites, sites)
  call_with('ZREM', keys.barren, sites)
  call_with('ZREM', keys.idle, sites)
  local letters = due_members(keys.deaths, now - GONE_MS, SLICE)
  call_with('HDEL', keys.dead, letters)
  call_with('ZREM', keys.deaths, letters)
  return #sites == SLICE or #letters == SLICE
end

-- The longest lifetime that a mark may still rely on.
local function longest_lifetime(state, horizon_s)
  local longest = 0
  for keep_s, until_s in pairs(state.lifetimes) do
    if until_s < horizon_s then
      state.lifetimes[keep_s] = nil
    else
      longest = max(longest, tonumber(keep_s))
    end
  end
  return longest
end

-- A split moves marks to a later bucket, so a pass upwards misses none. Buckets are merged only after it.
local function sweep_marks(spider)
  local state = spider.state
  if not state.oldest_s then
    return false
  end
  local horizon_s = min(now_s, first_score(spider.key.runs) or now_s)
  for _, horizon in ipairs(args.horizons) do
    if horizon[1] == spider.name then
      horizon_s = min(horizon_s, horizon[2])
    end
  end
  local keep_s = longest_lifetime(state, horizon_s)
  if not state.sweep_from then
    if state.oldest_s >= horizon_s - keep_s or now_s < (state.swept_s or 0) + floor(keep_s / SWEEPS_PER_TTL) then
      return false
    end
    state.sweep_from, state.swept_s, state.sweep_oldest_s = 0, now_s, now_s
  end
  change_spider(spider)
  for _ = 1, BUCKETS_PER_SLICE do
    if state.sweep_from < state.buckets then
      state.sweep_oldest_s = min(state.sweep_oldest_s, marks.free(spider, state.sweep_from, horizon_s - keep_s))
      state.sweep_from = state.sweep_from + 1
    elseif not marks.shrink(spider) then
      state.oldest_s = state.marks > 0 and state.sweep_oldest_s or nil
      state.sweep_from, state.sweep_oldest_s = nil, nil
      return false
    end
  end
  return true
end

begin_writes()
local names = spider_names()
sweep_nodes()
local more_notes, more_hosts = sweep_notes(), sweep_hosts()
for _, name in ipairs(names) do
  if sweep_sites(load_spider(name)) or sweep_marks(load_spider(name)) then
    return commit(true)
  end
end
return commit(more_notes or more_hosts)
