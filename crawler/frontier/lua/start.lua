-- Queues start tasks, and begins or joins each site's run.
--
-- Keys   spiders, sites, starts, seen, tasks, hosts (hashes); runs, idle, barren, queue, due, urgent, backlog (zsets)
-- args   spider; starts, each {site, links (see lib/tasks.lua), delay_ms}; since_s (optional)
-- Reply  for each start, {new_run, queued, run_age_ms}
-- Error  OOM, if a task is to be queued and there is no room. Nothing was queued or marked.
local spider, since_s = load_spider(args.spider), args.since_s

-- If one was started earlier in the run, the run's start moves.
local function not_started_lately(run, links)
  local due, is_restart = {}, false
  for _, link in ipairs(links) do
    local started_at = not link[AGAIN] and tonumber(call('HGET', starts_key(spider, run.site), link[FINGERPRINT]))
    if not started_at or now - started_at >= policy.restart_s * 1000 then
      due[#due + 1], is_restart = link, is_restart or started_at
    end
  end
  if is_restart and not since_s then
    runs.move_start(run)
  end
  return due
end

-- Whether its mark keeps a start task out of the queue.
local function is_covered(run, fingerprint)
  local marked_s, kind = marks.read(spider, fingerprint)
  if not marked_s then
    return false
  elseif since_s and marked_s >= since_s then
    return true
  end
  return policy.listing_ttl_s > 0 and kind ~= FAILED and run.state.start_s - marked_s <= policy.listing_ttl_s
end

local function to_queue(run, due)
  local queued, taken = {}, {}
  for _, link in ipairs(due) do
    local fingerprint = link[FINGERPRINT]
    if link[FORCE] then
      queued[#queued + 1] = link
    elseif not taken[fingerprint] then
      link.twin = tasks.load(spider, fingerprint)
      if link.twin and (link[AGAIN] or link.twin.site == run.site) then
        tasks.promote(spider, link)
      elseif link[AGAIN] or not is_covered(run, fingerprint) then
        queued[#queued + 1], taken[fingerprint] = link, true
      end
    end
  end
  return queued
end

local function record(run, due, queued)
  local started = {}
  for _, link in ipairs(due) do
    if not link[AGAIN] then
      started[#started + 1], started[#started + 2] = link[FINGERPRINT], digits(now)
    end
  end
  call_with('HSET', starts_key(spider, run.site), started)
  for _, link in ipairs(queued) do
    if not (link[FORCE] or link[AGAIN]) then
      runs.mark(run, link[FINGERPRINT], LISTING)
    end
  end
  runs.queue(run, queued, 0)
end

local has_room, reply = begin_writes(), {}
for i, start in ipairs(args.starts) do
  local site, links, delay_ms = unpack(start)
  local run, is_new = runs.enter(spider, site, since_s)
  local due = not_started_lately(run, links)
  local queued = to_queue(run, due)
  if #queued > 0 and not has_room then
    return redis.error_reply('OOM no room for start tasks')
  end
  record(run, due, queued)
  if delay_ms > 0 then
    for _, link in ipairs(links) do
      hosts.raise_delay(link[HOST], spider, site, delay_ms)
    end
  end
  reply[i] = {is_new, #queued, now - run.state.started_at}
end
return commit(reply)
