"""The posts of one transaction: read under the write lock, changed in memory, written at the end."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from shardcrawl.pipelines.hosts import host_of, site_of
from shardcrawl.pipelines.key import Key, text_hash, url_hash
from shardcrawl.pipelines.published import Published, from_published_text, published_text
from shardcrawl.pipelines.record import ITEM, Record
from shardcrawl.pipelines.store import changes, details, reader
from shardcrawl.pipelines.store.aliases import Found
from shardcrawl.pipelines.store.catalog import Catalog
from shardcrawl.pipelines.store.details import Details
from shardcrawl.pipelines.store.rows import Row

_ROWS_AN_ALIAS = 20  # Any number of rows may share a URL. Only the newest can be what its page shows now.


def site_hash(url: str) -> int:
    return text_hash(site_of(url))


@dataclass(slots=True)
class Version:
    """A row, stored or about to be."""

    item: Row | Record
    details: Details

    @property
    def url(self) -> str:
        return self.details.mended_url or self.item.url

    @property
    def crawled_at(self) -> datetime:
        return self.item.crawled_at or datetime.now(UTC)

    @property
    def site(self) -> int:
        return self.details.erased_site or site_hash(self.url)


class SiteSightings(NamedTuple):
    """A post's sightings on one site."""

    urls: int
    published_at: Published | None  # As that site gives it.


class Posts:
    def __init__(self, catalog: Catalog, read_before: dict[int, Row] | None = None) -> None:
        """`read_before` are rows from before the lock. Their text does not change, so they still serve."""
        self.versions: dict[int, Version] = {}
        self.by_key: dict[Key, Version] = {}
        self.by_alias: Found = {}
        self.leaders: dict[int, Version] = {}  # By post id. An erased post has none.
        self.sighted: dict[tuple[int, int], int] = {}  # By URL hash and post id: the row that was seen there.
        self.sighted_sites: dict[tuple[int, int], SiteSightings] = {}  # By site hash and post id.
        self.new_rows: list[Record] = []
        self.new_aliases: list[tuple[int, int]] = []  # Each with its row's id.
        self._catalog = catalog
        self._rows = read_before or {}
        self._first_new_id = catalog.head.last_id + 1
        self._new_details: list[Details] = []
        self._changed: dict[int, Details] = {}
        self._log: list[changes.Entry] = []
        self._sighting_writes: dict[tuple[int, int], tuple[object, ...] | None] = {}  # None deletes one.

    @property
    def next_id(self) -> int:
        return self._first_new_id + len(self.new_rows)

    def load(self, ids: Iterable[int], found: Found | None = None) -> None:
        """Read these rows, the newest that each alias leads to, and the leading row of each one's post."""
        self.by_alias |= found or {}
        wanted = {*ids, *newest_ids(found or {})} - self.versions.keys()
        if not wanted:
            return
        stored = details.read(self._catalog, wanted)
        led_by_another = {known.post_id for known in stored.values() if not known.leads}
        stored |= details.of_posts(self._catalog, led_by_another, leading=True)
        stored |= details.read(self._catalog, led_by_another - wanted)
        wanted = (wanted | stored.keys() | led_by_another) - self.versions.keys()
        self._rows |= reader.stored_rows(self._catalog, list(wanted - self._rows.keys()))
        for row_id in wanted & self._rows.keys():
            row = self._rows[row_id]
            version = Version(row, stored.get(row_id) or Details.default(row))
            self.versions[row_id] = self.by_key[row.key] = version
            if version.details.leads:
                self.lead(version)

    def load_sightings(self, url_hashes: Iterable[int]) -> None:
        """Read the sightings at these URLs, and sum up those of each loaded post."""
        primary = self._catalog.primary
        sql = "SELECT url_hash, post_id, row_id FROM store_sightings WHERE url_hash IN ({})"
        self.sighted = {(url, post_id): row_id for url, post_id, row_id in primary.query_in(sql, url_hashes)}
        for site, post_id, count, published in primary.query_in(
            "SELECT site_hash, post_id, COUNT(*), MIN(published_at) FROM store_sightings "
            "WHERE post_id IN ({}) GROUP BY post_id, site_hash",
            {version.details.post_id for version in self.versions.values()},
        ):
            published_at = from_published_text(published) if published else None
            self.sighted_sites[site, post_id] = SiteSightings(count, published_at)

    def at(self, alias: int) -> list[Version]:
        """The loaded rows that an alias leads to, newest first."""
        ids = sorted(self.by_alias.get(alias, ()), reverse=True)
        return [self.versions[row_id] for row_id in ids if row_id in self.versions]

    def has_url(self, version: Version, alias: int) -> bool:
        """True if the row's post is known at the URL with this hash."""
        post_id = version.details.post_id
        if version.details.id in self.by_alias.get(alias, ()) or (alias, post_id) in self.sighted:
            return True
        return url_hash(version.url) == alias or any(row.details.post_id == post_id for row in self.at(alias))

    def add(self, record: Record, new: Details) -> Version:
        """A new row, with the id `next_id`."""
        self.add_unseen(record, new)
        version = Version(record, new)
        self.versions[new.id] = self.by_key[record.key] = version
        self.leaders.setdefault(new.post_id, version)
        return version

    def add_unseen(self, record: Record, new: Details) -> None:
        """Like `add`, for a row that no later record of the batch will look for."""
        self.new_rows.append(record)
        is_plain = record.source == ITEM and new.post_id == new.id
        if not is_plain or new.published_at or new.variant or new.is_archive or record.fetched_at:
            self._new_details.append(new)

    def lead(self, version: Version) -> None:
        self.leaders[version.details.post_id] = version

    def add_alias(self, alias: int, row_id: int) -> None:
        self.new_aliases.append((alias, row_id))
        self.by_alias.setdefault(alias, set()).add(row_id)

    def touch(self, version: Version) -> None:
        """Have a row's details written, as they are when the transaction ends."""
        self._changed[version.details.id] = version.details

    def change(self, version: Version, kind: str, state: str | None = None) -> None:
        """Log a change to a row, and give it `state` if one is named."""
        known = version.details
        self._log.append((kind, known.id, known.post_id, known.state, state or known.state))
        known.state = state or known.state
        self.touch(version)
        if known.leads:
            self.lead(version)
        elif self.leaders.get(known.post_id) is version:
            del self.leaders[known.post_id]

    def sight(self, version: Version, url: str, published_at: Published | None) -> None:
        """Note that a row was seen at a URL that is new to its post."""
        row_id, post_id = version.details.id, version.details.post_id
        alias, site = url_hash(url), site_hash(url)
        self.sighted[alias, post_id] = row_id
        before = self.sighted_sites.get((site, post_id), SiteSightings(0, None))
        self.sighted_sites[site, post_id] = SiteSightings(
            before.urls + 1, before.published_at or published_at
        )
        published = published_at and published_text(published_at)
        self._sighting_writes[alias, post_id] = (row_id, site, published, url, host_of(url))
        self.add_alias(alias, row_id)
        self.change(self.leaders[post_id], "url")

    def unsight(self, alias: int, post_id: int) -> None:
        """Take a URL from a post, for it has turned out to be another's."""
        del self.sighted[alias, post_id]
        self._sighting_writes[alias, post_id] = None
        self.change(self.leaders[post_id], "url")

    def write(self) -> None:
        """Write all but `new_rows` and `new_aliases`, which go by shard."""
        primary = self._catalog.primary
        changes.append(self._catalog, self._log)
        details.insert(primary, [new for new in self._new_details if new.id not in self._changed])
        details.replace(primary, list(self._changed.values()))
        if writes := self._sighting_writes:
            primary.executemany("DELETE FROM store_sightings WHERE url_hash = ? AND post_id = ?", writes)
            primary.executemany(
                "INSERT INTO store_sightings (url_hash, post_id, row_id, site_hash, published_at, url, host) "
                "VALUES (?,?,?,?,?,?,?)",
                [(*place, *values) for place, values in writes.items() if values],
            )


def newest_ids(found: Found) -> set[int]:
    return {row_id for ids in found.values() for row_id in sorted(ids)[-_ROWS_AN_ALIAS:]}
