-- A site's run: which links it queues, and the marks that it writes. The rules are those of rules.py.
local runs = {}

-- With SEEN and SEEN_EARLIER, what a link's mark means to a run.
local NEW, KNOWN_LISTING, UNMARKED = 'new', 'known listing', 'unmarked'

local function starts_key(spider, site)
  return key.starts .. spider.tag .. ':' .. site
end

local function save_run(run)
  local tag, state = run.spider.tag, run.state
  call('HSET', key.sites .. tag, run.site, cmsgpack.pack(state))
  call('ZADD', key.barren .. tag, 0 - state.pages_since_item, run.site)
  if state.pending == 0 then
    call('ZREM', key.runs .. tag, run.site)
    call('ZADD', key.idle .. tag, digits(max(state.start_s, state.marked_s)), run.site)
    call('UNLINK', starts_key(run.spider, run.site))
  elseif run.is_unlisted then
    call('ZADD', key.runs .. tag, digits(state.start_s), run.site)
    call('ZREM', key.idle .. tag, run.site)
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

-- The site's run, and whether it is new. A drained site begins one, unless it goes on under the same `since_s`.
function runs.enter(spider, site, since_s)
  local run = spider.runs[site]
  if not run then
    local state = read(key.sites .. spider.tag, site) or {pending = 0, marked_s = 0, pages_since_item = 0}
    run = {spider = spider, site = site, state = state, is_unlisted = state.pending == 0}
    spider.runs[site] = run
    changed(run, save_run)
    marks.keep(spider, max(now_s, state.start_s or now_s))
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
  local run = spider.runs[site]
  return (run and run.state or read(key.sites .. spider.tag, site)).start_s
end

function runs.mark(run, fingerprint, kind)
  local state = run.state
  state.marked_s = max(now_s, state.start_s, state.marked_s)
  marks.write(run.spider, 'HSET', fingerprint, state.marked_s, kind)
end

function runs.queue(run, links, staleness)
  tasks.create(run.spider, run.site, links, staleness)
  run.state.pending = run.state.pending + #links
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
  return call('HEXISTS', key.tasks .. run.spider.tag, link[FINGERPRINT]) == 1 and SEEN or known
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

function runs.count_page(run, items)
  local state = run.state
  state.pages, state.items = state.pages + 1, state.items + items
  if items > 0 then
    state.last_item_at, state.pages_since_item = now, 0
  else
    state.pages_since_item = state.pages_since_item + 1
  end
end
