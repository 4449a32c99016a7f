"""Finding the stored rows that a batch of records has to do with.

Sealed shards never gain a key or an alias, so they are asked before the write lock. Under the lock, only the
open shard and any shard sealed in between remain to be asked.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import filterfalse

from shardcrawl.pipelines.key import Key
from shardcrawl.pipelines.published import published_moment
from shardcrawl.pipelines.record import PAGE, Record
from shardcrawl.pipelines.store import aliases, reader
from shardcrawl.pipelines.store.catalog import SEALED, Catalog, Shard
from shardcrawl.pipelines.store.filter_cache import Sealed
from shardcrawl.pipelines.store.lookup import held, held_by_sealed
from shardcrawl.pipelines.store.placing import post_alias, url_aliases
from shardcrawl.pipelines.store.posts import Posts, newest_ids
from shardcrawl.pipelines.store.rows import Row
from shardcrawl.pipelines.store.schema import POSTS_VERSION


class Gathering:
    """Make it before the lock, and call `finish` under the lock."""

    def __init__(self, catalog: Catalog, sealed: Sealed, records: Sequence[Record]) -> None:
        self._catalog = catalog
        # With no author, the key covers the site. It changes if a canonical link to another site is refused.
        self._unsure = [record for record in records if record.fetched_url and not record.author]
        self._records = [*records, *(record.changed(url=record.fetched_url) for record in self._unsure)]
        self._keys = {record.key for record in self._records}
        self.guessed: set[Key] = set()
        self._page_urls = [alias for page in records if page.source == PAGE for alias in url_aliases(page)]
        self._aliases = set(self._page_urls)
        for record in records:
            if (record.variant or record.restored) and (alias := post_alias(record)) is not None:
                self._aliases.add(alias)
        self._ask_sealed(sealed)

    def is_plain_repeat(self, record: Record) -> bool:
        """True for a known key at its row's own URL, from a record that could change nothing anyway."""
        known = self._held.get(record.key)
        if known is None or known.url != record.url:
            return False
        return record.source != PAGE and not record.variant and not record.restored

    def are_apart(self) -> bool:
        """True if no two of the records that may change something share a key or a URL."""
        if self._unsure or len(self._keys) < len(self._records):
            return False
        others = filterfalse(self.is_plain_repeat, [item for item in self._records if item.source != PAGE])
        hashes = self._page_urls + [alias for record in others for alias in url_aliases(record)]
        return len(set(hashes)) == len(hashes)

    def finish(self, guess_new: bool = False) -> Posts:
        """With `guess_new`, the open shard may be left unasked for some keys. They are put in `guessed`, and
        the guess is proved only when its unique index has taken a row for each.
        """
        catalog = self._catalog
        if self._sealed.token != catalog.head.token:
            seals = {shard.seal for shard in catalog.shards}
            if not all(shard.seal in seals for shard in self._sealed.shards.values()):
                self._ask_sealed(Sealed())  # After a restore or a failover, what they held may be gone.
        unasked = [shard for shard in catalog.shards if shard.number not in self._sealed.shards]
        keys = list(self._keys - self._held.keys())
        if guess_new and not self._unsure and self._would_go_to(unasked):
            self.guessed = set(keys)
        else:
            self._held |= held(catalog.servers, [(shard, keys) for shard in unasked])
        groups = [shard.number for shard in unasked]
        if not catalog.shards or catalog.shards[-1].state == SEALED:
            groups.append(len(catalog.shards) + 1)  # A sighting may come before the next shard's first row.
        self._find(dict.fromkeys(groups, self._aliases))

        # A known key at another URL may be a week of a column, or a sighting that is known already.
        known = self._known()
        further: set[int] = set()
        for record in known:
            if self._held[record.key].url != record.url or record.restored or record.fetched_url:
                further.update([record.key.sha1, *url_aliases(record)])
        further -= self._aliases
        self._find({**self._sealed.with_aliases(further), **dict.fromkeys(groups, further)})

        posts = Posts(catalog, self._rows)
        repeats = [row_id for record in known for row_id in self._found.get(record.key.sha1, ())]
        posts.load([*repeats, *(self._held[record.key].id for record in known)], self._found)
        if posts.versions:
            posts.load_sightings(self._found)
        return posts

    def _would_go_to(self, shards: list[Shard]) -> bool:
        """True if these are just the open shard, and it has room for the whole batch."""
        return len(shards) == 1 and self._catalog.head.last_id + len(self._records) <= shards[0].last_id

    def _known(self) -> list[Record]:
        """The records with known keys that may still change something."""
        if not self._held:
            return []
        return [
            record
            for record in self._records
            if record.key in self._held and not self.is_plain_repeat(record)
        ]

    def _ask_sealed(self, sealed: Sealed) -> None:
        catalog = self._catalog
        self._sealed = sealed
        questions = [(sealed.shards[number], keys) for number, keys in sealed.with_keys(self._keys).items()]
        self._held = held_by_sealed(catalog.servers, questions)
        self._found: aliases.Found = {}
        if any(shard.version < POSTS_VERSION for shard in catalog.shards):
            self._found |= aliases.search_unmigrated(catalog, self._new_pages())
        self._find(sealed.with_aliases(self._aliases))
        # Read now, so that the lock is not held while an old shard's disk or server is waited for.
        ids = {self._held[record.key].id for record in self._known()} | newest_ids(self._found)
        self._rows: dict[int, Row] = reader.stored_rows(catalog, list(ids))

    def _find(self, wanted: Mapping[int, Collection[int]]) -> None:
        for alias, ids in aliases.find(self._catalog.primary, wanted).items():
            self._found.setdefault(alias, set()).update(ids)

    def _new_pages(self) -> dict[str, datetime | None]:
        """The URLs of own pages with unknown keys, each with a time before which no crawl can have met it."""
        pages: dict[str, datetime | None] = {}
        for record in self._records:
            if record.source == PAGE and record.url and record.key not in self._held:
                published = record.published_at
                pages[record.url] = published_moment(published) - timedelta(days=1) if published else None
        return pages
