"""The list of sites, as the commands and the web app use it."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.urls import canonical, start_url
from shardcrawl.crawler.sites import rows, tables
from shardcrawl.crawler.sites.health import Cause, State
from shardcrawl.crawler.sites.memory import History, Memory
from shardcrawl.crawler.sites.rows import places
from shardcrawl.crawler.sites.site import Mode, NewSite, Site, group_name, key_of
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.hosts import bare_host
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.store.database import Rows, Values, chunks

BATCH = 500
NOW = 0.0  # A due time before all others.
_OVERDUE_S = 300

_URGENCY = " ".join(f"WHEN '{cause.name}' THEN {list(State).index(cause.state)}" for cause in Cause)
SORTS = {
    "health": f"CASE WHEN mode = '{Mode.PAUSED}' THEN {len(State)} ELSE CASE cause {_URGENCY} END END",
    "name": "LOWER(COALESCE(NULLIF(name, ''), site))",
    "url": "site",
    "added": "added_at",
    "polled": "polled_at",
    "posted": "posted_at",
    "posts": "posts",
    "delay": "delay_s",
}


class Added(NamedTuple):
    new: int
    known: int


@dataclass(frozen=True, slots=True)
class Summary:
    total: int
    watched: int
    paused: int
    states: dict[State, int]  # Of the sites that are not paused. Every state is there.
    overdue: int  # Watched sites whose poll is over five minutes late: too few nodes run, or none.
    delay_s: float | None  # From publication to storage: the mean of the sites' own means.


class Sites:
    """Use it from one thread at a time. On a read-only store, absent tables read as empty."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.time) -> None:
        self.database = store.database
        self.clock = clock
        self._exists = False

    # Changes.

    def add(self, new_sites: Iterable[NewSite], *, trusted: bool = True) -> Added:
        """Watch these sites. One that is known gains what is given of it, and loses nothing.

        A site that is not `trusted` may not have a private address.
        """
        new = total = 0
        for batch in chunks(new_sites, BATCH):
            with self.writing():
                new += self._add(batch, trusted)
            total += len(batch)
        return Added(new, total - new)

    def remove(self, keys: Iterable[str]) -> int:
        """The sites' posts stay in the store."""
        others = [f"DELETE FROM {name} WHERE" for name in ("site_groups", "site_memories", "site_errands")]
        return self._change(keys, "DELETE FROM sites WHERE", *others)

    def pause(self, keys: Iterable[str]) -> int:
        return self._change(
            keys, f"UPDATE sites SET mode = '{Mode.PAUSED}' WHERE mode = '{Mode.WATCHED}' AND"
        )

    def resume(self, keys: Iterable[str]) -> int:
        return self._change(
            keys,
            f"UPDATE sites SET mode = '{Mode.WATCHED}', due_at = {NOW} WHERE mode = '{Mode.PAUSED}' AND",
            f"UPDATE site_errands SET due_at = {NOW} WHERE due_at IS NULL AND",
        )

    def poll(self, keys: Iterable[str]) -> int:
        """Make watched sites due now, ahead of all others."""
        return self._change(keys, f"UPDATE sites SET due_at = {NOW} WHERE mode = '{Mode.WATCHED}' AND")

    def join(self, keys: Iterable[str], group: str) -> None:
        name = group_name(group)
        with self.writing():
            self._join([(name, site.key) for site in self.by_keys(keys).values()])

    def leave(self, keys: Iterable[str], group: str) -> int:
        return self._change(keys, "DELETE FROM site_groups WHERE name = ? AND", values=[group])

    def set_rule(self, key: str, rule: SiteRule | None) -> None:
        """A watched site is polled at once, and those of its pages that gave no post are read again."""
        text = rule.to_json() if rule else ""
        if not self._change([key], f"UPDATE sites SET rule = ?, due_at = {NOW} WHERE", values=[text]):
            raise _not_listed(key)

    # Look-ups.

    def get(self, url: str) -> Site | None:
        """By its key, or its URL in any spelling."""
        key = key_of(start_url(url))
        return self.by_keys([key]).get(key)

    def by_keys(self, keys: Iterable[str]) -> dict[str, Site]:
        found: dict[str, Site] = {}
        for batch in chunks(keys, BATCH):
            found |= {site.key: site for site in self._select(f"WHERE site IN ({places(batch)})", batch)}
        return found

    def keys(self, urls: Iterable[str] = (), group: str | None = None) -> list[str]:
        """The keys of these sites and of the group's. Raises `ConfigError` for what is not in the list."""
        keys = [key_of(start_url(url)) for url in urls]
        known = self.by_keys(keys)
        for key in keys:
            if key not in known:
                raise _not_listed(key)
        if group is not None:
            members = self._query("SELECT site FROM site_groups WHERE name = ?", [group_name(group)])
            if not members:
                raise ConfigError(f"No site is in the group {group!r}. See `shardcrawl sites list`.")
            keys += [key for (key,) in members]
        return list(dict.fromkeys(keys))

    def covering(self, url: str, *, ruled: bool = False) -> Site | None:
        """The site that a page belongs to. Of several, the one that starts nearest above the page.

        With `ruled`, only sites that have a rule of their own count.
        """
        page = canonical(url)
        if page is None:
            return None
        hosts = _domains(page)
        only_ruled = " AND rule != ''" if ruled else ""
        near = self._select(f"WHERE host IN ({places(hosts)}){only_ruled} ORDER BY site", hosts)
        place = key_of(page) + "/"

        def nearness(site: Site) -> tuple[int, int]:
            return len(site.host), len(site.key) if place.startswith(site.key + "/") else 0

        return max((site for site in near if site.rule.on_site(page)), key=nearness, default=None)

    def rule_for(self, url: str) -> SiteRule | None:
        """The rule of a page's site, if it has one of its own."""
        site = self.covering(url, ruled=True)
        return site.rule if site else None

    def rules_for(self, urls: Iterable[str]) -> dict[str, SiteRule]:
        """Like `rule_for`, for many pages of which few have a rule."""
        ruled = {host for (host,) in self._query("SELECT DISTINCT host FROM sites WHERE rule != ''")}
        near = (url for url in urls if ruled and not ruled.isdisjoint(_domains(url)))
        return {url: rule for url in near if (rule := self.rule_for(url))}

    def page(
        self,
        *,
        sort: str = "health",
        descending: bool = False,
        offset: int = 0,
        limit: int = 50,
        **filters: Any,
    ) -> list[Site]:
        """The filters are `search`, `group`, `state` and `mode`. Sorting by health puts the broken first."""
        if sort not in SORTS:
            raise ConfigError(f"Sites cannot be sorted by {sort!r}. Use {', '.join(SORTS)}.")
        where, values = _where(**filters)
        order = f"{SORTS[sort]} {'DESC' if descending else 'ASC'}, site"
        return self._select(f"WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?", [*values, limit, offset])

    def scan(self, **filters: Any) -> Iterator[Site]:
        """All that the filters of `page` select, by key, in constant memory."""
        where, values = _where(**filters)
        last = ""
        while batch := self._select(
            f"WHERE {where} AND site > ? ORDER BY site LIMIT {BATCH}", [*values, last]
        ):
            yield from batch
            last = batch[-1].key

    def count(self, **filters: Any) -> int:
        where, values = _where(**filters)
        return sum(count for (count,) in self._query(f"SELECT COUNT(*) FROM sites WHERE {where}", values))

    def groups(self) -> dict[str, int]:
        return dict(self._query("SELECT name, COUNT(*) FROM site_groups GROUP BY name ORDER BY name"))

    def hosts(self, group: str) -> list[str]:
        where, values = _where(group=group)
        return [host for (host,) in self._query(f"SELECT DISTINCT host FROM sites WHERE {where}", values)]

    def history(self, key: str) -> History:
        found = self._query("SELECT memory FROM site_memories WHERE site = ?", [key])
        return (Memory.unpack(found[0][0]) if found else Memory()).history()

    def summary(self) -> Summary:
        late = self.clock() - _OVERDUE_S
        found = self._query(
            "SELECT mode, cause, COUNT(*), SUM(due_at < ? AND COALESCE(polled_at, added_at) < ?), "
            "SUM(delay_s), COUNT(delay_s) FROM sites GROUP BY mode, cause",
            [late, late],
        )
        modes, states = dict.fromkeys(Mode, 0), dict.fromkeys(State, 0)
        overdue = delays = delay_sum = 0
        for mode, cause, count, late_count, part_sum, part_count in found:
            modes[Mode(mode)] += count
            if mode != Mode.PAUSED:
                states[Cause[cause].state] += count
            if mode == Mode.WATCHED:
                overdue += late_count
                delay_sum += part_sum or 0
                delays += part_count
        delay_s = delay_sum / delays if delays else None
        return Summary(sum(modes.values()), modes[Mode.WATCHED], modes[Mode.PAUSED], states, overdue, delay_s)

    # The inside, which the ledger shares.

    def writing(self) -> AbstractContextManager[None]:
        """A transaction that holds the list's write lock."""
        if not self._exists:
            tables.prepare(self.database)
            self._exists = True
        return tables.locked(self.database)

    def _add(self, batch: list[NewSite], trusted: bool) -> int:
        known = self.by_keys({key_of(url) for new in batch for url in (new.url, new.feed) if url})
        saved = dict(known)
        changed: dict[str, Site] = {}
        memberships = []
        count = 0
        for new in batch:
            site = known.get(key_of(new.url))
            if site and site.feed and new.feed and key_of(site.feed) != key_of(new.feed):
                # A further feed of a site, such as another section's, is watched as a site of its own.
                new = replace(new, url=new.feed, feed="")
                site = known.get(key_of(new.url))
            count += site is None or site.mode is Mode.CRAWLED
            if site and site.mode is Mode.CRAWLED:
                site = replace(site, added_at=rows.moment(self.clock()))
            site = _merged(site or rows.first_sight(new.url, Mode.WATCHED, self.clock()), new, trusted)
            known[site.key] = changed[site.key] = site
            memberships += [(group, site.key) for group in new.groups]
        rows.insert(self.database, [site for key, site in changed.items() if key not in saved])
        rows.update(self.database, [site for key, site in changed.items() if key in saved])
        self._join(memberships)
        retaught = [[key] for key, site in saved.items() if known[key].rule_json != site.rule_json]
        self.database.executemany(f"UPDATE sites SET due_at = {NOW} WHERE site = ?", retaught)
        return count

    def _join(self, memberships: list[tuple[str, str]]) -> None:
        self.database.executemany(self.database.upsert_sql("site_groups", ["name", "site"]), memberships)

    def _change(self, keys: Iterable[str], *statements: str, values: Values = ()) -> int:
        """Run statements that end in an open WHERE on these sites. Returns how many the first matched."""
        matched = 0
        for batch in chunks(keys, BATCH):
            with self.writing():
                counts = [
                    self.database.execute(f"{statement} site IN ({places(batch)})", [*values, *batch])
                    for statement in statements
                ]
            matched += counts[0]
        return matched

    def _query(self, sql: str, values: Values = ()) -> Rows:
        self._exists = self._exists or tables.exist(self.database)
        return self.database.query(sql, values) if self._exists else []

    def _select(self, ending: str, values: Values) -> list[Site]:
        found = self._query(f"SELECT {rows.COLUMNS} FROM sites {ending}", values)
        groups = defaultdict(list)
        for keys in chunks((row[0] for row in found), BATCH):
            for key, name in self._query(
                f"SELECT site, name FROM site_groups WHERE site IN ({places(keys)})", keys
            ):
                groups[key].append(name)
        return [rows.from_sql(row, tuple(sorted(groups[row[0]]))) for row in found]


def _merged(site: Site, new: NewSite, trusted: bool) -> Site:
    if new.rule and not trusted and new.rule != site.rule:
        # It could send this machine's secrets away, or reach its network.
        adds_starts = site.trusted and new.rule.start != site.rule.start
        if adds_starts or new.rule.proxy or "${" in new.rule.to_json():
            raise ConfigError(
                f"The rule for {site.key} has a proxy, a ${{NAME}} or other start URLs. "
                "Import it with `shardcrawl sites import`."
            )
    mode = Mode.WATCHED if site.mode is Mode.CRAWLED else site.mode
    return replace(
        site,
        url=new.url if site.mode is Mode.CRAWLED else site.url,
        name=new.name or site.name,
        mode=Mode.PAUSED if new.paused else mode,
        archive=site.archive if new.archive is None else new.archive,
        # Trust covers the feed too, so a feed from someone who is not trusted must not inherit it.
        trusted=trusted or site.trusted,
        feed=site.feed if site.trusted and not trusted else site.feed or new.feed,
        rule_json=new.rule.to_json() if new.rule else site.rule_json,
    )


def _domains(url: str) -> list[str]:
    """The URL's host, and each domain above it."""
    labels = bare_host(url).split(".")
    return [".".join(labels[first:]) for first in range(len(labels))]


def _where(
    search: str = "", group: str | None = None, state: State | None = None, mode: Mode | None = None
) -> tuple[str, list[Any]]:
    conditions: list[str] = ["1 = 1"]
    values: list[Any] = []
    for word in search.lower().split()[:10]:
        address = word.partition("://")[2] or word
        if not address.isascii():
            address = bare_host(address) or address
        conditions.append("(INSTR(LOWER(site), ?) OR INSTR(LOWER(name), ?))")
        values += [address.removeprefix("www.").rstrip("/"), word]
    if group:
        conditions.append("site IN (SELECT site FROM site_groups WHERE name = ?)")
        values.append(group)
    if state:
        causes = [cause.name for cause in Cause if cause.state == State(state)]
        conditions.append(f"cause IN ({places(causes)})")
        values += causes
    if state and not mode:
        conditions.append(f"mode != '{Mode.PAUSED}'")  # Its state is as old as its pause.
    if mode:
        conditions.append("mode = ?")
        values.append(Mode(mode).value)
    return " AND ".join(conditions), values


def _not_listed(key: str) -> ConfigError:
    return ConfigError(f"{key} is not in the list of sites. See `shardcrawl sites list`.")
