-- Format 1 to 2: lets the sweep find sites that are long gone and their notes, gives each spider an epoch, and
-- moves each lease's expiry into its record.
-- Each call does one slice. Its place is kept in `meta`, so any node can go on where a killed one stopped.
-- A migration is frozen once it is released, so it uses no library and none of Python's names or constants.
--
-- KEYS[1]  meta
-- KEYS[2]  probe
-- ARGV[1]  Unix time in ms, or empty for the server's clock
-- Reply    1 if more is left, else 0
local call, meta, probe = redis.call, KEYS[1], KEYS[2]
local prefix, now = meta:sub(1, -#'meta' - 1), tonumber(ARGV[1]) or call('TIME')[1] * 1000
local SLICE, NOTE_LIFETIME_MS = 1000, 90 * 24 * 3600 * 1000
local KEPT_FOR_EVER = {['named:'] = true, ['plan:'] = true, ['site:'] = true, ['host:'] = true}

local format, place = unpack(call('HMGET', meta, 'format', 'migration'))
if not (format == '1' or (format == '2' and place)) then
  return 0
end
call('DEL', probe) -- After a first write that takes no memory, a script may write at maxmemory.

local function convert_leases()
  local expiries = call('ZRANGE', prefix .. 'expiries', 0, -1, 'WITHSCORES')
  for i = 1, #expiries, 2 do
    local lease = cmsgpack.unpack(call('HGET', prefix .. 'leases', expiries[i]))
    call('HSET', prefix .. 'leases', expiries[i], cmsgpack.pack(lease.spider, lease.task or false, lease.site or '',
      lease.host or false, false, lease.has_slot or false, lease.failed or false, lease.leased_at, lease.last_at,
      tonumber(expiries[i + 1])))
  end
  if expiries[2] then
    call('HSET', meta, 'expiry_at', expiries[2])
  end
  call('UNLINK', prefix .. 'expiries')
end

local function limit_notes(cursor)
  local scan = call('HSCAN', prefix .. 'notes', cursor, 'COUNT', SLICE)
  for i = 1, #scan[2], 2 do
    local name = scan[2][i]
    if name == 'recheck:pass' or KEPT_FOR_EVER[name:match('^%a+:') or ''] then
      call('ZADD', prefix .. 'note_expiries', 'NX', now + NOTE_LIFETIME_MS, name)
    end
  end
  return scan[1]
end

local function convert_spider(name, cursor)
  local state = cmsgpack.unpack(call('HGET', prefix .. 'spiders', name))
  state.epoch = state.generation
  call('HSET', prefix .. 'spiders', name, cmsgpack.pack(state))
  local tag = name:gsub('[%%:]', {['%'] = '%25', [':'] = '%3A'})
  local scan = call('HSCAN', prefix .. 'sites:' .. tag, cursor, 'COUNT', SLICE)
  for i = 1, #scan[2], 2 do
    local site = cmsgpack.unpack(scan[2][i + 1])
    if site.pending == 0 then
      call('ZADD', prefix .. 'idle:' .. tag, math.max(site.start_s, site.marked_s), scan[2][i])
    end
  end
  return scan[1]
end

-- Part 0 is the leases and the notes, and part N is the Nth spider. No one else writes meanwhile, so the spiders stay the same.
local part, cursor = (place or '0 0'):match('(%d+) (%d+)')
local spiders = call('HKEYS', prefix .. 'spiders')
table.sort(spiders)
part = tonumber(part)
if part == 0 then
  convert_leases()
  cursor = limit_notes(cursor)
else
  cursor = convert_spider(spiders[part], cursor)
end
if cursor == '0' then
  part = part + 1
end

-- The new format is set with the first slice. That stops the nodes of the old release.
call('HSET', meta, 'format', 2, 'migration', part .. ' ' .. cursor)
if part <= #spiders then
  return 1
end
call('HDEL', meta, 'migration')
return 0
