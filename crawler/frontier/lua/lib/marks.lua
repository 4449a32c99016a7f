-- Seen marks, spread by linear hashing over small hashes, which Redis packs as 16 bytes a mark.
-- The table grows one bucket at a time, so no bucket outgrows that encoding and no call does much work.
local marks = {}

local MARKS_PER_BUCKET = 96 -- On average. Those next to be split hold twice as many.
local MIDDLE_S = 2400000000 -- Counted from here, time and kind fit 32 bits until 2068, and take 64 after.
local lifetime_s = max(policy.seen_ttl_s, policy.listing_ttl_s)
local lifetime_name = digits(lifetime_s)

local function hash_of(fingerprint)
  return tonumber(fingerprint:sub(-12))
end

local function bucket_key(spider, index)
  return spider.key.seen .. digits(index)
end

-- `span` is the least power of two that is not below the number of buckets.
local function bucket_of(spider, fingerprint)
  local state = spider.state
  local index = hash_of(fingerprint) % state.span
  if index >= state.buckets then
    index = index - state.span / 2
  end
  return bucket_key(spider, index)
end

local function split(spider)
  local state = spider.state
  local new = state.buckets
  if new == state.span then
    state.span = state.span * 2
  end
  local source, span = bucket_key(spider, new - state.span / 2), state.span
  local entries, fields, moved = call('HGETALL', source), {}, {}
  for i = 1, #entries, 2 do
    if hash_of(entries[i]) % span == new then
      local count = #fields + 1
      fields[count], moved[2 * count - 1], moved[2 * count] = entries[i], entries[i], entries[i + 1]
    end
  end
  call_with('HSET', bucket_key(spider, new), moved)
  call_with('HDEL', source, fields)
  state.buckets = new + 1
end

-- Undoes the last split if the table is less than half full. Returns whether it did.
function marks.shrink(spider)
  local state = spider.state
  if state.buckets == 1 or state.marks * 2 >= state.buckets * MARKS_PER_BUCKET then
    return false
  end
  local last = state.buckets - 1
  call_with('HSET', bucket_key(spider, last - state.span / 2), call('HGETALL', bucket_key(spider, last)))
  call('DEL', bucket_key(spider, last))
  state.buckets = last
  if last == state.span / 2 then
    state.span = last
  end
  return true
end

-- Returns when the mark was written and its kind, or nothing.
function marks.read(spider, fingerprint)
  local value = tonumber(call('HGET', bucket_of(spider, fingerprint), fingerprint))
  if value then
    return floor(value / 3) + MIDDLE_S, value % 3
  end
end

-- `command` is HSET, or HSETNX to leave a mark that is there.
function marks.write(spider, command, fingerprint, marked_s, kind)
  local value = digits((marked_s - MIDDLE_S) * 3 + kind)
  if call(command, bucket_of(spider, fingerprint), fingerprint, value) == 1 then
    local state = spider.state
    state.marks = state.marks + 1
    if state.marks > state.buckets * MARKS_PER_BUCKET then
      split(spider)
    end
  end
end

-- Tells the sweep that this node writes marks, or relies on them, as of `marked_s`. Call it before `write`.
function marks.keep(spider, marked_s)
  local state = change_spider(spider)
  state.lifetimes[lifetime_name] = max(state.lifetimes[lifetime_name] or 0, marked_s + lifetime_s)
  state.oldest_s = min(state.oldest_s or now_s, now_s)
end

-- Frees the bucket's marks that are older than `cutoff_s`. Returns the time of the oldest that is left.
function marks.free(spider, index, cutoff_s)
  local bucket, cutoff = bucket_key(spider, index), (cutoff_s - MIDDLE_S) * 3
  local entries, outdated, least = call('HGETALL', bucket), {}, math.huge
  for i = 1, #entries, 2 do
    local value = tonumber(entries[i + 1])
    if value < cutoff then
      outdated[#outdated + 1] = entries[i]
    elseif value < least then
      least = value
    end
  end
  call_with('HDEL', bucket, outdated)
  spider.state.marks = spider.state.marks - #outdated
  return floor(least / 3) + MIDDLE_S
end

function marks.forget(spider)
  local state = change_spider(spider)
  for index = 0, state.buckets - 1 do
    call('UNLINK', bucket_key(spider, index))
  end
  state.marks, state.buckets, state.span, state.lifetimes, state.generation = 0, 1, 1, {}, nonce
  state.oldest_s, state.swept_s, state.sweep_from, state.sweep_oldest_s = nil, nil, nil, nil
end
