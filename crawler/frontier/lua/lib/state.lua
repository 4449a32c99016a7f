-- Comes first in every script: arguments, the clock, the format check, and records that are written back once.
--
-- Before it, Python puts the constants of rules.py, and binds KEYS:
--   key         the partition's shared keys, by their names in redis/keys.py
--   pushed_key  the user's start-URL key, if the call has one
-- Which queues and buckets a script needs is known only as it runs. It derives their names, which keep the prefix and
-- the hash tag of the declared keys.
--
-- ARGV[1]  JSON: the node's Policy
-- ARGV[2]  JSON: the script's own arguments, `args`. Fingerprints are decimal text, as doubles cannot hold them.
-- ARGV[3]  text that is fresh for each call, and begins each token that the call gives
-- ARGV[4]  Unix time in ms, or empty for the server's clock
-- ARGV[5]  the latest that the steady time can be, by the caller's stopwatch (see steady.py). Empty for a reader.
-- ARGV[6]  the steady time to go on from, if the caller knows that the clock was set forward. Else empty.
-- ARGV[7]  the server's run id, or empty
-- Reply    JSON: {the script's own reply, the steady time, the stored skew}
-- Errors   FORMAT <version>, if the keys come from a newer release; MIGRATE, if from an older one;
--          CLOCK <steady time>, if that is past ARGV[5]. Nothing was written.
local policy, args, nonce = cjson.decode(ARGV[1]), cjson.decode(ARGV[2]), ARGV[3]
local clock_ms, latest, true_now = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local server = ARGV[7]

local call, floor, min, max = redis.call, math.floor, math.min, math.max

local meta = call('HMGET', key.meta, 'format', 'migration', 'skew', 'stamp', 'restarted_at', 'server', 'expiry_at')
local format, is_migrating = tonumber(meta[1]), meta[2]
local stored_skew_ms, stamp = tonumber(meta[3]) or 0, tonumber(meta[4]) or 0
local restarted_at = tonumber(meta[5]) -- When a node last found the server to be another process.
local last_server, first_expiry_at = meta[6], tonumber(meta[7]) or math.huge -- No lease expires before that.
if format and format > FORMAT then
  return redis.error_reply('FORMAT ' .. format)
elseif latest and format and (format < FORMAT or is_migrating) then
  return redis.error_reply('MIGRATE first')
end

if not clock_ms then
  local time = call('TIME')
  clock_ms = time[1] * 1000 + time[2] / 1000
end
local skew_ms = stored_skew_ms -- Add it to a steady time to get Unix time.
if latest and clock_ms - skew_ms > latest then
  if not true_now then
    return redis.error_reply(string.format('CLOCK %d', clock_ms - skew_ms))
  end
  skew_ms = math.ceil(clock_ms - true_now)
end
skew_ms = min(skew_ms, floor(clock_ms - stamp))
-- Steady time. Waits begin at `now_up` and are checked against `now`, so rounding never shortens one.
local now, now_up = floor(clock_ms - skew_ms), math.ceil(clock_ms - skew_ms)
local now_s = floor(clock_ms / 1000) -- Marks age by the calendar.

-- Call before any write. Returns whether Redis has room.
-- At maxmemory Redis refuses only a script's first write, and only one that could take memory. So a SET that
-- changes nothing asks for room, and a DEL that changes nothing lets the script finish whatever it begins.
local function begin_writes()
  local answer = redis.pcall('SET', key.probe, '', 'XX')
  call('DEL', key.probe)
  if not format then
    call('HSET', key.meta, 'format', FORMAT)
  end
  if skew_ms ~= stored_skew_ms or now >= stamp + STAMP_MS then
    stored_skew_ms, stamp = skew_ms, now
    call('HSET', key.meta, 'skew', skew_ms, 'stamp', now)
  end
  if server ~= '' and server ~= last_server then
    if last_server then -- Leases from before a restart expire through no fault of their tasks.
      restarted_at = now_up
      call('HSET', key.meta, 'restarted_at', restarted_at, 'outage_at', now)
    end
    last_server = server
    call('HSET', key.meta, 'server', server)
  end
  return not (type(answer) == 'table' and answer.err)
end

-- On the hot path: Redis would format a number as a double, which is slower. Most numbers of a call come again.
local texts = {}
local function digits(number)
  local text = texts[number] or string.format('%d', number)
  texts[number] = text
  return text
end

-- A command with the values, or the first `count` of them. Lua can unpack only a few thousand at once.
local function call_with(command, name, values, count)
  count = count or #values
  for first = 1, count, 2000 do
    call(command, name, unpack(values, first, min(first + 1999, count)))
  end
end

local function read(hash, field)
  local packed = call('HGET', hash, field)
  return packed and cmsgpack.unpack(packed)
end

local function first_score(zset)
  return tonumber(call('ZRANGE', zset, 0, 0, 'WITHSCORES')[2])
end

local function due_members(zset, due_by, count, offset)
  return call('ZRANGEBYSCORE', zset, '-inf', due_by, 'LIMIT', offset or 0, count)
end

-- A write costs several reads, so records are written once, when the script commits, and with one command a key.
local unsaved, savers, batches = {}, {}, {HSET = {}, HDEL = {}}

-- `save(record)` is run at the commit.
local function changed(record, save)
  if not savers[record] then
    savers[record] = save
    unsaved[#unsaved + 1] = record
  end
end

-- For a `save`, so at most once a field. Without a value, the field is deleted.
local function put(hash, field, value)
  local by_hash = value and batches.HSET or batches.HDEL
  local values = by_hash[hash] or {}
  local count = #values
  by_hash[hash], values[count + 1], values[count + 2] = values, field, value or nil
end

local function commit(reply)
  for _, record in ipairs(unsaved) do
    savers[record](record)
  end
  for command, by_hash in pairs(batches) do
    for hash, values in pairs(by_hash) do
      call_with(command, hash, values)
    end
  end
  return cjson.encode({reply, clock_ms - skew_ms, stored_skew_ms})
end

-- A spider's keys, by their names in redis/keys.py. Those of which it has many are the beginning of a name.
local function keys_of(name)
  local start, tag = key.meta:sub(1, -#'meta' - 1), name:gsub('[%%:]', {['%'] = '%25', [':'] = '%3A'})
  local many = {queue = ':', seen = ':', starts = ':'}
  return setmetatable({}, {__index = function(keys, role)
    keys[role] = start .. role .. ':' .. tag .. (many[role] or '')
    return keys[role]
  end})
end

-- A spider: its `name`, its `key`s, and its stored `state`.
local spiders = {}
local function load_spider(name)
  if not spiders[name] then
    local state = read(key.spiders, name)
      or {generation = '', epoch = '', serial = 0, pending = 0, leased = 0, marks = 0, buckets = 1, span = 1,
        lifetimes = {}}
    spiders[name] = {name = name, key = keys_of(name), state = state, runs = {}}
  end
  return spiders[name]
end

local function save_spider(spider)
  put(key.spiders, spider.name, cmsgpack.pack(spider.state))
end

local function change_spider(spider)
  changed(spider, save_spider)
  return spider.state
end

local function spider_names(only)
  if only then
    return call('HEXISTS', key.spiders, only) == 1 and {only} or {}
  end
  return call('HKEYS', key.spiders)
end
