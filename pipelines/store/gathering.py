"""Finding the stored rows that a batch of records has to do with.

Sealed shards never gain a key or an alias, so they are asked before the write lock. Under the lock, only the
open shard and any shard sealed in between remain to be asked.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from rbloom import Bloom

from shardcrawl.pipelines.key import Key
from shardcrawl.pipelines.published import published_moment
from shardcrawl.pipelines.record import PAGE, Record
from shardcrawl.pipelines.store import aliases, filters, reader
from shardcrawl.pipelines.store.catalog import SEALED, Catalog, Shard
from shardcrawl.pipelines.store.lookup import Held, held, held_by_sealed
from shardcrawl.pipelines.store.placing import post_alias, url_aliases
from shardcrawl.pipelines.store.posts import Posts, newest_ids
from shardcrawl.pipelines.store.rows import Row
from shardcrawl.pipelines.store.schema import POSTS_VERSION

Sealed = Sequence[tuple[Shard, Bloom | None]]


class Gathering:
    """Make it before the lock, and call `finish` under the lock."""

    def __init__(self, catalog: Catalog, sealed: Sealed, records: Sequence[Record]) -> None:
        self._catalog = catalog
        # With no author, the key covers the site. It changes if a canonical link to another site is refused.
        unsure = [record for record in records if record.fetched_url and not record.author]
        self._records = [*records, *(record.changed(url=record.fetched_url) for record in unsure)]
        self._keys = {record.key for record in self._records}
        self._aliases: set[int] = set()
        for record in records:
            if record.source == PAGE:
                self._aliases.update(url_aliases(record))
            if (alias := post_alias(record)) is not None:
                self._aliases.add(alias)
        self._ask_sealed(sealed)

    def is_plain_repeat(self, record: Record) -> bool:
        """True for a known key at its row's own URL, from a record that could change nothing anyway."""
        known = self._held.get(record.key)
        if known is None or known.url != record.url:
            return False
        return record.source != PAGE and not record.variant and not record.restored

    def finish(self) -> Posts:
        catalog = self._catalog
        if not {shard.seal for shard, _ in self._sealed} <= {shard.seal for shard in catalog.shards}:
            self._ask_sealed([])  # A backup was restored. What the lost shards held is no longer known.
        asked = {shard.number for shard, _ in self._sealed}
        unasked = [shard for shard in catalog.shards if shard.number not in asked]
        keys = list(self._keys - self._held.keys())
        self._held |= held(catalog.servers, [(shard, keys) for shard in unasked])
        groups: list[tuple[int, Bloom | None]] = [(shard.number, None) for shard in unasked]
        if not catalog.shards or catalog.shards[-1].state == SEALED:
            # A sighting may come before the next shard's first row.
            groups.append((len(catalog.shards) + 1, None))
        _merge(self._found, aliases.find(catalog.primary, groups, self._aliases))

        # A known key at another URL may be a week of a column, or a sighting that is known already.
        known = self._known()
        further: set[int] = set()
        for record in known:
            if self._held[record.key].url != record.url or record.restored or record.fetched_url:
                further.update([record.key.sha1, *url_aliases(record)])
        groups += _alias_groups(self._sealed)
        _merge(self._found, aliases.find(catalog.primary, groups, further - self._aliases))

        posts = Posts(catalog, self._rows)
        repeats = [row_id for record in known for row_id in self._found.get(record.key.sha1, ())]
        posts.load([*repeats, *(self._held[record.key].id for record in known)], self._found)
        if posts.versions:
            posts.load_sightings(self._found)
        return posts

    def _known(self) -> list[Record]:
        """The records with known keys that may still change something."""
        return [
            record
            for record in self._records
            if record.key in self._held and not self.is_plain_repeat(record)
        ]

    def _ask_sealed(self, sealed: Sealed) -> None:
        catalog = self._catalog
        self._sealed = sealed
        self._held = _held_by_sealed(catalog, sealed, self._keys)
        self._found: aliases.Found = {}
        if any(shard.version < POSTS_VERSION for shard in catalog.shards):
            _merge(self._found, aliases.search_unmigrated(catalog, self._new_pages()))
        _merge(self._found, aliases.find(catalog.primary, _alias_groups(sealed), self._aliases))
        # Read now, so that the lock is not held while an old shard's disk or server is waited for.
        ids = {self._held[record.key].id for record in self._known()} | newest_ids(self._found)
        self._rows: dict[int, Row] = reader.stored_rows(catalog, list(ids))

    def _new_pages(self) -> dict[str, datetime | None]:
        """The URLs of own pages with unknown keys, each with a time before which no crawl can have met it."""
        pages: dict[str, datetime | None] = {}
        for record in self._records:
            if record.source == PAGE and record.url and record.key not in self._held:
                published = record.published_at
                pages[record.url] = published_moment(published) - timedelta(days=1) if published else None
        return pages


def _alias_groups(sealed: Sealed) -> list[tuple[int, Bloom | None]]:
    """The filter of a shard in format 1 holds only keys."""
    return [(shard.number, bloom if shard.version >= POSTS_VERSION else None) for shard, bloom in sealed]


def _merge(found: aliases.Found, more: aliases.Found) -> None:
    for alias, ids in more.items():
        found.setdefault(alias, set()).update(ids)


def _held_by_sealed(catalog: Catalog, sealed: Sealed, wanted: set[Key]) -> dict[Key, Held]:
    found: dict[Key, Held] = {}
    keys = {filters.fingerprint(key.md5, key.sha1): key for key in wanted} if sealed else {}
    # A first hit is nearly always true, so the older filters are tried only if it proves false.
    for every_hit in (False, True):
        questions = []
        hit: dict[int, Key] = {}
        for shard, bloom in sealed:
            hits = list(keys if bloom is None else filter(bloom.__contains__, keys))
            if hits:
                questions.append((shard, [keys[value] for value in hits]))
                if bloom is not None and not every_hit:
                    hit |= {value: keys.pop(value) for value in hits}
        found |= held_by_sealed(catalog.servers, questions)
        keys = {value: key for value, key in hit.items() if key not in found}
        if not keys:
            break
    return found
