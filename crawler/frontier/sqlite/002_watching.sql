-- Times are steady time from here on (see steady.py). With no `skew` in meta, that is Unix time.

ALTER TABLE spiders ADD COLUMN epoch TEXT NOT NULL DEFAULT '';  -- Changes when its tasks are wiped.
UPDATE spiders SET epoch = lower(hex(randomblob(6)));

ALTER TABLE queues ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;  -- It has an urgent task.
CREATE INDEX queues_urgent ON queues (spider, due_at, host) WHERE urgent AND due_at IS NOT NULL;

-- For whom `delay_ms` was reported, and when.
ALTER TABLE hosts ADD COLUMN delay_spider TEXT NOT NULL DEFAULT '';
ALTER TABLE hosts ADD COLUMN delay_site TEXT NOT NULL DEFAULT '';
ALTER TABLE hosts ADD COLUMN delay_origin TEXT NOT NULL DEFAULT '';
ALTER TABLE hosts ADD COLUMN delay_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE hosts ADD COLUMN throttle_ms INTEGER;
-- The last pause that the host asked for, or earned by failing.
ALTER TABLE hosts ADD COLUMN pause_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE hosts ADD COLUMN pause_ends_at INTEGER NOT NULL DEFAULT 0;

ALTER TABLE leases ADD COLUMN turn INTEGER NOT NULL DEFAULT 0;  -- It never had a task.

CREATE INDEX sites_running ON sites (spider, start_s) WHERE pending > 0;
CREATE INDEX sites_idle ON sites (max(start_s, marked_s)) WHERE pending = 0;
CREATE INDEX dead_of_host ON dead (host, died_at);

-- These notes were kept for ever. Now they last 90 days from their last use.
UPDATE notes SET expires_at = (strftime('%s', 'now') + 90 * 86400) * 1000
WHERE expires_at IS NULL AND (
    CAST(name AS TEXT) = 'recheck:pass'
    OR substr(CAST(name AS TEXT), 1, instr(CAST(name AS TEXT), ':')) IN ('named:', 'plan:', 'site:', 'host:')
);
