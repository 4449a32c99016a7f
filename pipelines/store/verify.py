"""Checking every row of every shard: ids, keys, duplicates, filters and posts. Crawls may go on meanwhile.

It takes two passes, in constant memory. The first reads each shard's rows in id order. The second reads the
key indexes of all shards side by side, a range of `splitmd5` at a time, and trusts no filter.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from shardcrawl.pipelines.clean import clean_author, clean_title
from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.hosts import host_of
from shardcrawl.pipelines.key import Key, make_key, url_hash
from shardcrawl.pipelines.store import aliases, details, erasing, filters, schema, upgrade, verify_posts
from shardcrawl.pipelines.store.catalog import OPEN, SEALED, Catalog, Progress, Shard
from shardcrawl.pipelines.store.database import from_sql_time
from shardcrawl.pipelines.store.details import Details
from shardcrawl.pipelines.store.filter_format import Filter
from shardcrawl.pipelines.store.lookup import split_ranges
from shardcrawl.pipelines.store.released_filters import ReleasedFilter
from shardcrawl.pipelines.store.rows import ERASING
from shardcrawl.pipelines.store.store import Store

EXAMPLES = 5
_PAGE = 5000
_RESTORE = "Restore from a backup, or export and load into a new store."
_REBUILD = "Run `shardcrawl verify --rebuild-filters`."
# Each kind of problem: what it is, and what to do about it.
KINDS = {
    "catalog": ("the catalog is inconsistent", "Restore from a backup."),
    "table": ("the table cannot be read", "Restore it from a backup."),
    "gap": ("ids have no row", _RESTORE),
    "range": ("rows lie outside the shard's ids", "Copy them out, delete them, and `shardcrawl load` them."),
    "key": (
        "keys do not match title, author and URL",
        "Undo the edits, or export and load into a new store.",
    ),
    "value": ("rows have a bad host, time or `extra`", "Correct them in SQL."),
    "duplicate": ("rows repeat the key of an earlier row", "Export and load into a new store."),
    "filter": ("the filter is damaged or lacks keys", _REBUILD),
    "alias": ("rows cannot be found by their URL", _RESTORE),
    "post": ("the rows of posts do not fit together", _RESTORE),
    "sighting": ("sightings do not fit their URL or post", _RESTORE),
    "log": ("the change log does not fit the rows", _RESTORE),
    "erased": (
        "erased rows hold text, as after a shard was restored alone",
        "Run `shardcrawl erase --id ID --yes`.",
    ),
}


class _Stored(NamedTuple):
    """A row's columns, whatever they hold."""

    id: int
    title: Any
    author: Any
    url: Any
    host: Any
    extra: Any
    cause: Any
    splitmd5: int
    md5: str
    sha1: int
    crawled_at: Any
    checked_at: Any
    failed_at: Any

    @property
    def has_text(self) -> bool:
        return any((self.title, self.author, self.url, self.host, self.extra, self.cause))


_SELECT = f"SELECT {', '.join(_Stored._fields)} FROM {{}}"


@dataclass
class Problem:
    kind: str  # A key of `KINDS`.
    shard: str  # '' for the store as a whole.
    count: int = 0
    examples: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        what, fix = KINDS[self.kind]
        more = ", ..." if self.count > len(self.examples) >= EXAMPLES else ""
        return f"{self.shard or 'store'}: {what} ({self.count:,}: {', '.join(self.examples)}{more}). {fix}"


@dataclass
class Report:
    rows: int = 0
    shards: int = 0
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # Loose ends that are no damage.


def rebuild_filters(store: Store, progress: Progress = lambda *_: None) -> int:
    """Build every sealed shard's filter anew from its keys, and return how many there are."""
    catalog = store.catalog
    upgrade.migrate(catalog, progress)  # Filters are built only in this release's format.
    numbers = [shard.number for shard in store.shards() if shard.state == SEALED]
    for done, number in enumerate(numbers, 1):
        catalog.read(partial(_rebuild_filter, catalog, number))
        progress("rebuilding filters", done, len(numbers))
    return len(numbers)


def _rebuild_filter(catalog: Catalog, number: int) -> None:
    shard = catalog.shard(number)
    filters.publish(catalog, shard, filters.build(catalog, shard))


def verify(store: Store, progress: Progress = lambda *_: None) -> Report:
    """Check the rows stored when it starts. Raises `UnavailableError` if a shard's server is away."""
    return _Verifier(store, progress).run()


class _Verifier:
    def __init__(self, store: Store, progress: Progress) -> None:
        self._store = store
        self._catalog = store.catalog
        self._progress = progress
        # Each shard as of one head. A shard that was opened just after it has no rows to check.
        while True:
            self._shards = store.shards()
            self._last_id, token = self._catalog.head[:2]
            self._catalog.refresh()
            if self._catalog.head.token == token:
                break
        self._problems: dict[tuple[str, str], Problem] = {}
        self._report = Report(shards=len(self._shards))

    def run(self) -> Report:
        self._check_catalog()
        readable = []
        for shard in self._shards:
            try:
                self._check_rows(shard)
                readable.append(shard)
            except FormatError as error:
                self._found("table", shard.name, str(error).split(". ")[0])
        self._check_duplicates(readable)
        if self._catalog.has_posts:
            for kind, example in verify_posts.problems(self._catalog.primary, self._last_id):
                self._found(kind, "", example)
        if erasing.withdrawn(self._store):
            self._report.notes.append("An erase has not finished. Run it again.")
        self._report.problems = list(self._problems.values())
        return self._report

    def _found(self, kind: str, shard: str, example: str, count: int = 1) -> None:
        problem = self._problems.setdefault((kind, shard), Problem(kind, shard))
        problem.count += count
        if len(problem.examples) < EXAMPLES:
            problem.examples.append(example)

    def _check_catalog(self) -> None:
        end = 0
        for number, shard in enumerate(self._shards, 1):
            if (shard.number, shard.first_id) != (number, end + 1) or shard.size < 1:
                self._found("catalog", shard.name, f"it does not follow id {end}")
            state = SEALED if shard.last_id <= self._last_id else OPEN
            if shard.state != state or not shard.rows or bool(shard.seal) != (state == SEALED):
                self._found("catalog", shard.name, f"it is {shard.state} at last id {self._last_id}")
            if shard.old_server is not None:
                self._report.notes.append(f"{shard.name} still has its old table. Run its move again.")
            if shard.version < schema.VERSION:
                self._report.notes.append(
                    f"{shard.name} is in an old format. Run `shardcrawl shards migrate`."
                )
            end = shard.last_id
        if self._last_id > end:
            self._found("catalog", "", f"no shard holds ids {end + 1} to {self._last_id}")
        if self._catalog.identity:
            for name in schema.stray_tables(self._catalog.primary, self._catalog.primary.tables()):
                self._found("catalog", name, "it has rows but is not listed")

    def _filter(self, shard: Shard) -> Filter | ReleasedFilter | None:
        if shard.state != SEALED:
            return None
        if not shard.filter_checksum:
            if filters.is_owed(shard):
                self._report.notes.append(f"{shard.name} has no filter yet. The next writer builds it.")
        elif bits := filters.fetch(self._catalog, shard):
            return (
                Filter(bits, [shard.number])
                if shard.version >= schema.POSTS_VERSION
                else ReleasedFilter(bits)
            )
        else:
            self._found("filter", shard.name, "wrong checksum")
        return None

    def _check_rows(self, shard: Shard) -> None:
        its_filter = self._filter(shard)
        expected, end = shard.first_id, shard.first_id + shard.rows - 1
        for page in self._pages(shard):
            known = details.read(self._catalog, (row.id for row in page))
            sound = []
            for row in page:
                if not shard.first_id <= row.id <= end:
                    if not self._came_later(shard, row.id):
                        self._found("range", shard.name, f"id {row.id}")
                    continue
                self._check_gap(shard, expected, row.id)
                expected = row.id + 1
                self._report.rows += 1
                if kind := self._fault(shard, row, known.get(row.id)):
                    self._found(kind, shard.name, f"id {row.id}")
                else:
                    sound.append(row)
            self._check_findable(shard, its_filter, sound)
        self._check_gap(shard, expected, end + 1)

    def _fault(self, shard: Shard, row: _Stored, known: Details | None) -> str | None:
        if known and known.is_erased:
            if known.state == ERASING or not row.has_text:
                return None
            # It may have been wiped since the page was read.
            [again] = self._catalog.query_shard(shard.number, f"{_SELECT} WHERE id = ?", [row.id])
            return "erased" if _Stored(*again).has_text else None
        if not _has_its_key(row, known.variant if known else ""):
            return "key"
        if row.host != host_of(row.url) or not _is_readable(row):
            return "value"
        return None

    def _check_findable(
        self, shard: Shard, its_filter: Filter | ReleasedFilter | None, rows: list[_Stored]
    ) -> None:
        has_aliases = shard.version >= schema.POSTS_VERSION
        alias_of = {row.id: url_hash(row.url) for row in rows if row.url and has_aliases}
        found = aliases.find(self._catalog.primary, {shard.number: set(alias_of.values())})
        for row in rows:
            hashes = [row.sha1]
            if row.id in alias_of:
                if row.id not in found[alias_of[row.id]]:
                    self._found("alias", shard.name, f"id {row.id}")
                    continue
                hashes.append(alias_of[row.id])
            if isinstance(its_filter, ReleasedFilter):
                is_lacking = not its_filter.passed([Key(row.splitmd5, row.md5, row.sha1)])
            else:
                is_lacking = its_filter is not None and len(list(its_filter.find(hashes))) < len(hashes)
            if is_lacking:
                self._found("filter", shard.name, f"id {row.id}")

    def _pages(self, shard: Shard) -> Iterator[list[_Stored]]:
        sql = f"{_SELECT} WHERE id > ? ORDER BY id LIMIT {_PAGE}"
        after = -(2**63)
        while True:
            page = [_Stored(*row) for row in self._catalog.query_shard(shard.number, sql, [after])]
            yield page
            self._progress("checking rows", self._report.rows, self._last_id)
            if len(page) < _PAGE:
                return
            after = page[-1].id

    def _came_later(self, shard: Shard, item_id: int) -> bool:
        if not shard.first_id <= item_id <= shard.last_id:
            return False
        if item_id > self._catalog.head.last_id:
            self._catalog.refresh()
        return item_id <= self._catalog.head.last_id

    def _check_gap(self, shard: Shard, expected: int, found: int) -> None:
        if found > expected:
            ids = f"id {expected}" if found == expected + 1 else f"ids {expected} to {found - 1}"
            self._found("gap", shard.name, ids, found - expected)

    def _check_duplicates(self, shards: list[Shard]) -> None:
        done = 0
        for bounds in split_ranges(self._last_id):
            first_ids: dict[tuple[Any, ...], int] = {}
            for shard in shards:
                sql = "SELECT id, splitmd5, md5, sha1 FROM {} WHERE splitmd5 BETWEEN ? AND ?"
                for row in sorted(
                    self._catalog.query_shard(shard.number, sql, bounds), key=lambda row: row[0]
                ):
                    if row[1:] in first_ids:
                        self._found("duplicate", shard.name, f"id {row[0]} repeats {first_ids[row[1:]]}")
                    else:
                        first_ids[row[1:]] = row[0]
            done += len(first_ids)
            self._progress("looking for duplicates", min(done, self._last_id), self._last_id)


def _has_its_key(row: _Stored, variant: str) -> bool:
    """Text that is not clean counts as a wrong key too: the same item, crawled again, would get another."""
    if not all(isinstance(text, str) for text in (row.title, row.author, row.url)):
        return False
    is_clean = clean_title(row.title) == row.title and clean_author(row.author) == row.author
    return is_clean and make_key(row.title, row.author, row.url, variant) == (row.splitmd5, row.md5, row.sha1)


def _is_readable(row: _Stored) -> bool:
    try:
        for text in filter(None, (row.crawled_at, row.checked_at, row.failed_at)):
            from_sql_time(text)
        return not row.extra or isinstance(json.loads(row.extra), dict)
    except (ValueError, TypeError):
        return False
