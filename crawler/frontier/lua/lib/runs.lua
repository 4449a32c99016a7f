-- A site's run: which links it queues, and the marks that it writes. The rules are those of rules.py.
local runs = {}

-- With SEEN and SEEN_EARLIER, what a link's mark means to a run.
local NEW, KNOWN_LISTING, UNMARKED = 'new', 'known listing', 'unmarked'

local function starts_key(spider, site)
  return spider.key.starts .. site
end

local function save_run(run)
  local keys, state = run.spider.key, run.state
  put(keys.sites, run.site, cmsgpack.pack(state))
  if run.is_unlisted or state.pages_since_item ~= run.stored_pages_since_item then
    call('ZADD', keys.barren, digits(-state.pages_since_item), run.site)
  end
  if state.pending == 0 then
    call('ZREM', keys.runs, run.site)
    call('ZADD', keys.idle, digits(max(state.start_s, state.marked_s)), run.site)
    call('UNLINK', starts_key(run.spider, run.site))
  elseif run.is_unlisted then
    call('ZADD', keys.runs, digits(state.start_s), run.site)
    call('ZREM', keys.idle, run.site)
  end
end

-- Marks are in whole seconds. Starting after the site's newest one outdates them all.
function runs.move_start(run, since_s)
  local state, spider_state = run.state, change_spider(run.spider)
  state.start_s, state.started_at, run.is_unlisted = since_s or max(now_s, state.marked_s + 1), now, true
  spider_state.generation = nonce
  if spider_state.epoch == '' then
    spider_state.epoch = nonce
  end
  marks.keep(run.spider, state.start_s)
end

local function load_run(spider, site)
  if not spider.runs[site] then
    local state = read(spider.key.sites, site) or {pending = 0, marked_s = 0, pages_since_item = 0}
    spider.runs[site] = {spider = spider, site = site, state = state, is_unlisted = state.pending == 0,
      stored_pages_since_item = state.pages_since_item, is_entered = false}
  end
  return spider.runs[site]
end

-- The site's run, and whether it is new. A drained site begins one, unless it goes on under the same `since_s`.
function runs.enter(spider, site, since_s)
  local run = load_run(spider, site)
  if not run.is_entered then
    run.is_entered = true
    changed(run, save_run)
    marks.keep(spider, max(now_s, run.state.start_s or now_s))
  end
  local state = run.state
  local is_new = state.pending == 0 and (not since_s or since_s ~= state.start_s)
  if is_new then
    state.pages, state.items = 0, 0
    call('UNLINK', starts_key(spider, site))
  end
  if is_new or (since_s or 0) > state.start_s then
    runs.move_start(run, since_s)
  end
  return run, is_new
end

function runs.start_of(spider, site)
  return load_run(spider, site).state.start_s or 0
end

function runs.mark(run, fingerprint, kind)
  local state = run.state
  state.marked_s = max(now_s, state.start_s, state.marked_s)
  marks.write(run.spider, 'HSET', fingerprint, state.marked_s, kind)
end

function runs.queue(run, links, staleness)
  if #links > 0 then
    tasks.create(run.spider, run.site, links, staleness)
    run.state.pending = run.state.pending + #links
  end
end

local function judge_mark(run, fingerprint)
  local marked_s, kind = marks.read(run.spider, fingerprint)
  if not marked_s then
    return NEW
  end
  local age_s = run.state.start_s - marked_s
  if age_s <= 0 then
    return SEEN
  elseif (kind == POST and age_s <= policy.seen_ttl_s) or (kind == LISTING and age_s <= policy.listing_ttl_s) then
    return SEEN_EARLIER
  elseif kind == LISTING and age_s <= policy.seen_ttl_s then
    return KNOWN_LISTING
  end
  return NEW
end

local function standing(run, link)
  local known = link[AGAIN] and UNMARKED or judge_mark(run, link[FINGERPRINT])
  if known == SEEN or known == SEEN_EARLIER then
    return known
  end
  return call('HEXISTS', run.spider.key.tasks, link[FINGERPRINT]) == 1 and SEEN or known
end

-- Queues the links of a page that has this staleness. Known listings go behind the others.
-- Returns an Added or SEEN_EARLIER, as a digit, for each link.
-- Returns nothing, and queues and marks nothing, if one is to be queued and there is no room.
function runs.add(run, links, has_room, staleness, fresh, redirect)
  local standings = {}
  for i, link in ipairs(links) do
    standings[i] = standing(run, link)
    fresh = fresh or standings[i] == NEW
  end
  if not redirect then
    staleness = fresh and 0 or staleness + 1
  end
  local skip = not redirect and staleness > policy.max_stale
  local added, first, last, taken = {}, {}, {}, {}
  for i, link in ipairs(links) do
    local fingerprint, known = link[FINGERPRINT], link[FORCE] and UNMARKED or standings[i]
    if known == SEEN or known == SEEN_EARLIER or (taken[fingerprint] and not link[FORCE]) then
      added[i] = known == SEEN_EARLIER and SEEN_EARLIER or SEEN
      if link[AGAIN] or link[PRIORITY] >= URGENT then
        tasks.promote(run.spider, link)
      end
    elseif known == KNOWN_LISTING and skip then
      added[i] = SKIPPED
    elseif not has_room then
      return nil
    else
      added[i], taken[fingerprint] = QUEUED, taken[fingerprint] or not link[FORCE]
      table.insert(known == KNOWN_LISTING and last or first, link)
      if known ~= UNMARKED then
        runs.mark(run, fingerprint, known == NEW and POST or LISTING)
      end
    end
  end
  runs.queue(run, first, staleness)
  runs.queue(run, last, staleness)
  return table.concat(added)
end

-- Like `add`, for links from a run of another partition. They join a run in progress, or else carry their own run on.
-- Starts only rise, so a site's crawl ends, however often each of its partitions drains meanwhile.
function runs.add_forwarded(spider, site, other_start_s, links, has_room)
  local state = load_run(spider, site).state
  if state.pending > 0 then
    return runs.add(runs.enter(spider, site), links, has_room, 0, true)
  end
  -- A run's start empties every node's cache of marks, so links that are all seen, as a blogroll's are, begin none.
  -- A try with no room tells whether they are.
  local start_s = max(state.start_s or 0, other_start_s)
  return runs.add({spider = spider, state = {start_s = start_s}}, links, false, 0, true)
    or runs.add(runs.enter(spider, site, start_s), links, has_room, 0, true)
end

function runs.count_page(run, items)
  local state = run.state
  state.pages, state.items = state.pages + 1, state.items + items
  if items > 0 then
    state.last_item_at, state.pages_since_item = now, 0
  else
    state.pages_since_item = state.pages_since_item + 1
  end
end
