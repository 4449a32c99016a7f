-- Politeness: each host's clock and slots, and the spiders' turns at it.
-- A spider's `due` and `urgent` sets hold a lower bound for each host. The host's own record has the last word.
local hosts, loaded_hosts = {}, {}

local function queue_key(spider, name)
  return spider.key.queue .. name
end

local CLOCK_LAG_MS = 60000 -- How far `clocks` may lag behind a clock that has passed.

function hosts.load(name)
  if loaded_hosts[name] then
    return loaded_hosts[name]
  end
  local packed = call('HGET', key.hosts, name) or cmsgpack.pack(0, 0, 0, 1, 0, 0, 'delay', {}, 0)
  local clock, leased_at, downloading, slots, delay_ms, failures, reason, line, base_delay_ms, delay_for, throttle_ms,
    last_pause, backlog, listed_backlog = cmsgpack.unpack(packed)
  backlog = backlog or tonumber(call('ZSCORE', key.backlog, name)) or 0 -- Format 1 kept it only there.
  local host = {name = name, clock = clock, stored_clock = clock, leased_at = leased_at, downloading = downloading,
    slots = slots, delay_ms = delay_ms, failures = failures, reason = reason, line = line,
    base_delay_ms = base_delay_ms, delay_for = delay_for or false, throttle_ms = throttle_ms or false,
    last_pause = last_pause or false, backlog = backlog, listed_backlog = listed_backlog or backlog}
  if downloading == 0 and now > clock + QUIET_MS then
    host.failures, host.slots, host.throttle_ms = 0, 1, false
  end
  if restarted_at then -- A crash or a failover may have lost the host's last requests.
    host.clock = max(clock, restarted_at + max(delay_ms, policy.delay_ms))
  end
  loaded_hosts[name] = host
  return host
end

-- A report made under a shorter DOWNLOAD_DELAY must not let a stricter node begin with a burst.
function hosts.limit(host)
  return policy.delay_ms > host.base_delay_ms and 1 or min(host.slots, policy.slots)
end

-- Downloads that overlap also begin a delay apart.
function hosts.opens_at(host)
  if host.downloading > 0 and host.delay_ms > 0 then
    return max(host.clock, host.leased_at + host.delay_ms)
  end
  return host.clock
end

function hosts.has_urgent(spider)
  if spider.has_urgent == nil then
    spider.has_urgent = call('EXISTS', spider.key.urgent) == 1
  end
  return spider.has_urgent
end

local function schedule(host, spider, due_at)
  local score = due_at and digits(due_at) or 'inf'
  call('ZADD', spider.key.due, 'XX', score, host.name)
  if hosts.has_urgent(spider) then
    call('ZADD', spider.key.urgent, 'XX', score, host.name)
  end
end

-- `clocks` and `backlog` only find hosts for the sweep and for status, so small changes are left out of them.
local function write_host(host)
  local clock = host.clock
  local is_waiting = clock > now + 1 and clock ~= host.stored_clock
  if is_waiting or clock < now - QUIET_MS or floor(clock / CLOCK_LAG_MS) ~= floor(host.stored_clock / CLOCK_LAG_MS) then
    call('ZADD', key.clocks, digits(clock), host.name)
  end
  if math.abs(host.backlog - host.listed_backlog) > host.listed_backlog / 8 then
    host.listed_backlog = host.backlog
    if host.backlog > 0 then
      call('ZADD', key.backlog, digits(host.backlog), host.name)
    else
      call('ZREM', key.backlog, host.name)
    end
  end
  put(key.hosts, host.name, cmsgpack.pack(clock, host.leased_at, host.downloading, host.slots, host.delay_ms,
    host.failures, host.reason, host.line, host.base_delay_ms, host.delay_for, host.throttle_ms, host.last_pause,
    host.backlog, host.listed_backlog))
end

-- Writes the host, and tells the spiders in line when it is due.
function hosts.save(host)
  changed(host, write_host)
  local due_at = host.downloading < hosts.limit(host) and hosts.opens_at(host)
  for _, name in ipairs(host.line) do
    schedule(host, load_spider(name), due_at)
  end
end

local function place_in_line(host, waiter)
  for place, name in ipairs(host.line) do
    if name == waiter then
      return place
    end
  end
end

local function is_next(host, spider)
  for _, name in ipairs(host.line) do
    if name == spider.name then
      break
    elseif name == TURN_WAITER or call('EXISTS', queue_key(load_spider(name), host.name)) == 1 then
      return false
    end
  end
  return true
end

local function is_open(host)
  return host.downloading < hosts.limit(host) and hosts.opens_at(host) <= now
end

-- Whether the spider may lease from the host now. If not, it gets in line.
function hosts.admits(host, spider, has_turn)
  local turn_ends_at = max(hosts.opens_at(host), host.leased_at) + TURN_MS
  if is_open(host) and (has_turn or now >= turn_ends_at or is_next(host, spider)) then
    return true
  end
  if not place_in_line(host, spider.name) then
    host.line[#host.line + 1] = spider.name
  end
  hosts.save(host)
  if is_open(host) then
    schedule(host, spider, turn_ends_at)
  end
  return false
end

-- The spider has had its turn. Those ahead of it missed theirs, and leave the line.
function hosts.move_to_back(host, spider, has_more)
  host.line = {unpack(host.line, (place_in_line(host, spider.name) or #host.line) + 1)}
  if has_more then
    host.line[#host.line + 1] = spider.name
  end
end

-- How many downloads may begin now, on a host that is open.
function hosts.room(host)
  return host.delay_ms > 0 and 1 or hosts.limit(host) - host.downloading
end

function hosts.take_slots(host, count)
  host.downloading, host.leased_at, host.clock = host.downloading + count, now_up, max(host.clock, now)
  hosts.save(host)
end

-- Takes a slot for a download that has no task, or else stands at the head of the line for one.
function hosts.take_turn(host)
  local place = place_in_line(host, TURN_WAITER)
  if place then
    table.remove(host.line, place)
  end
  if is_open(host) then
    hosts.take_slots(host, 1)
    return true
  end
  table.insert(host.line, 1, TURN_WAITER)
  hosts.save(host)
  return false
end

-- `delay_for` says for whom the delay was reported, and when.
local function set_delay(host, spider, site, origin, delay_ms)
  host.delay_ms, host.delay_for = delay_ms, {spider.name, site, origin, now}
end

-- Whether the host's delay was reported for someone else, and still holds for this one.
local function delay_binds(host, spider, site, origin)
  if not host.delay_for then
    return false
  end
  local delay_spider, delay_site, delay_origin, delay_at = unpack(host.delay_for)
  if delay_spider == spider.name and delay_site == site then
    if delay_origin == origin or delay_origin == '' then
      return false
    end
  elseif call('ZSCORE', load_spider(delay_spider).key.runs, delay_site) then
    return true
  end
  local run = read(spider.key.sites, site)
  return (run and run.started_at or 0) <= delay_at and now < delay_at + host.delay_ms + QUIET_MS
end

-- A site starts. If its delay is the host's longest, the gap that is running grows to match.
function hosts.raise_delay(name, spider, site, delay_ms)
  local host = hosts.load(name)
  if delay_ms > host.delay_ms then
    host.clock, host.slots = host.clock + delay_ms - host.delay_ms, 1
    set_delay(host, spider, site, '', delay_ms)
    hosts.save(host)
  end
end

local function wait(host, since, gap_ms, reason)
  local ends_at = gap_ms > 0 and since + gap_ms or 0
  if ends_at > host.clock then
    host.reason = reason
  end
  host.clock = max(host.clock, ends_at, now)
end

-- `report` has the fields of a DownloadEnd. `lease` is false if it is no longer held. Returns the host, unsaved.
function hosts.end_download(spider, report, lease)
  local host, counted, site = hosts.load(report.host), false, ''
  if lease then
    if lease.has_slot then
      host.downloading = max(host.downloading - 1, 0)
    end
    counted, site = lease.failed, lease.task and lease.site or ''
    lease.has_slot, lease.failed = false, counted or report.failed == true
  end
  -- A turn or a lost lease has no site, so its delay could not be kept for the length of a run.
  local takes_over = report.delay_ms > host.delay_ms or (site ~= '' and report.delay_ms == host.delay_ms)
  if takes_over or not delay_binds(host, spider, site, report.origin) then
    set_delay(host, spider, site, report.origin, report.delay_ms)
  end
  local slots = max(report.slots, 1)
  host.slots = host.delay_ms > report.delay_ms and min(host.slots, slots) or slots
  host.base_delay_ms = policy.delay_ms
  if report.throttle_ms ~= cjson.null then
    host.throttle_ms = report.throttle_ms
  end
  if report.failed == true and report.pause_ms > 0 then
    host.last_pause = {report.pause_ms, now + report.pause_ms}
  end
  if report.failed == false then
    host.failures = 0
  elseif report.failed == true and not counted then
    host.failures = host.failures + 1
  end
  wait(host, now_up - report.ago_ms, max(report.sent and host.delay_ms or 0, report.pause_ms), report.reason)
  return host
end

-- For a download whose end was never reported.
-- A node that died may have been told to pause, so a host that has lately asked for a pause gets it again.
function hosts.free_slot(name, ended_at, is_expired)
  local host = hosts.load(name)
  host.downloading = max(host.downloading - 1, 0)
  wait(host, ended_at, max(host.delay_ms, policy.delay_ms), 'delay')
  local pause_ms, pause_ends_at = unpack(host.last_pause or {0, 0})
  if is_expired and ended_at < pause_ends_at + QUIET_MS then
    wait(host, ended_at, pause_ms, UNSEEN_ANSWER)
  end
  hosts.save(host)
end

function hosts.count_tasks(name, change)
  local host = hosts.load(name)
  host.backlog = host.backlog + change
  changed(host, write_host)
end
