"""The packed counts of `blocks.py` in their tables. Read in `state.snapshot`, change in `state.locked`."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TypeVar

from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store import Database
from shardcrawl.pipelines.store.database import chunks
from shardcrawl.pipelines.trends.blocks import (
    Counts,
    Tier,
    code_of,
    first_id,
    name_of,
    pack,
    place_of,
    tier_of,
    unpack,
)

T = TypeVar("T")

_BLOCK_WEIGHT = 4000  # On average. Larger blocks compress better, but a change rewrites a whole one.
_KEY_WEIGHT = 8
_BLOCKS_A_QUERY = 500
_CHANGES_AT_ONCE = 8000  # Each may hold a block in memory.


def hours_with_counts(database: Database, kind: int, start: int, end: int) -> list[int]:
    sql = "SELECT DISTINCT hour FROM trend_tiers WHERE kind = ? AND hour >= ? AND hour < ? ORDER BY hour"
    return [hour for (hour,) in database.query(sql, [int(kind), start, end])]


def add(database: Database, kind: int, changes: Mapping[int, Mapping[bytes, int]]) -> None:
    """Add to the counts of each hour, or take from them. A count of zero goes: its key may be erased text."""
    # In this order, the keys of one block are close together, so it is seldom written twice.
    ordered = (
        (hour, key)
        for hour in sorted(changes)
        for key in sorted(changes[hour], key=lambda key: code_of(key) % 256)
        if changes[hour][key]
    )
    for some in chunks(ordered, _CHANGES_AT_ONCE):
        part: dict[int, Counts] = defaultdict(dict)
        for hour, key in some:
            part[hour][key] = changes[hour][key]
        _Editor(database, kind, part).add(part)


def remove(database: Database, kind: int, hour: int) -> None:
    database.executemany(
        "DELETE FROM trend_blocks WHERE id BETWEEN ? AND ?",
        [(ids[0], ids[-1]) for ids in Sheets(database, kind, [hour]).block_ids()],
    )
    database.execute("DELETE FROM trend_tiers WHERE kind = ? AND hour = ?", [int(kind), hour])


class Sheets:
    """The sheets of one kind in some hours."""

    def __init__(self, database: Database, kind: int, hours: Iterable[int]) -> None:
        self._database, self._kind = database, int(kind)
        self._tiers: dict[int, dict[int, Tier]] = defaultdict(dict)  # By tier, then by hour.
        sql = "SELECT hour, tier, blocks, weight FROM trend_tiers WHERE kind = ? AND hour IN ({})"
        for hour, tier, blocks, weight in database.query_in(sql, hours, [self._kind]):
            self._tiers[tier][hour] = Tier(blocks, weight)
        self.tiers = range(max([1, *self._tiers]), -1, -1)  # The one of the largest counts first.

    def weight(self, tiers: Iterable[int]) -> int:
        """What reading these tiers costs."""
        return sum(each.weight for tier in tiers for each in self._tiers[tier].values())

    def block_ids(self) -> list[range]:
        return [self._ids(tier, hour) for tier in self.tiers for hour in self._tiers[tier]]

    def read(self, tier: int, first_blocks: int | None = None) -> Iterator[tuple[int, Counts]]:
        """Each block of a tier, or the first few of each hour, with its hour."""
        return self.read_with(unpack, tier, first_blocks)

    def read_with(
        self, opener: Callable[[bytes], T], tier: int, first_blocks: int | None = None
    ) -> Iterator[tuple[int, T]]:
        """The same, with each block as `opener` gives it."""
        # The hours' blocks of one place hold much the same keys. Read together, they stay in the CPU's cache.
        places = sorted(
            (place, block_id, hour)
            for hour in self._tiers[tier]
            for place, block_id in enumerate(self._ids(tier, hour)[:first_blocks])
        )
        hours = {block_id: hour for _, block_id, hour in places}
        return ((hours[block_id], block) for block_id, block in self._stored(hours, opener))

    def find(self, wanted: Mapping[int, Collection[bytes]], tiers: Iterable[int] = ()) -> dict[int, Counts]:
        """By hour, the counts of the keys wanted there, in all tiers or some. One with none is left out."""
        missing = {hour: set(keys) for hour, keys in wanted.items()}
        found: dict[int, Counts] = {hour: {} for hour in wanted}
        for tier in tiers or self.tiers:
            hours: dict[int, int] = {}  # By block id.
            for hour in missing.keys() & self._tiers[tier].keys():
                hours |= dict.fromkeys(self._ids_of(missing[hour], tier, hour), hour)
            for block_id, counts in self._blocks(hours):
                keys = missing[hours[block_id]]
                here = counts.keys() & keys
                found[hours[block_id]].update({key: counts[key] for key in here})
                keys -= here
        return found

    def named(self, hour: int, names: Iterable[bytes]) -> dict[bytes, tuple[bytes, int]]:
        """The key and the count that each of these names stands for."""
        missing = set(names)
        found: dict[bytes, tuple[bytes, int]] = {}
        for tier in self.tiers:
            for _, counts in self._blocks(self._ids_of(missing, tier, hour)):
                found |= {name: (key, counts[key]) for key in counts if (name := name_of(key)) in missing}
            missing -= found.keys()
        return found

    def _ids(self, tier: int, hour: int) -> range:
        first, tiers = first_id(self._kind, tier, hour), self._tiers[tier]
        return range(first, first + tiers[hour].blocks if hour in tiers else first)

    def _ids_of(self, keys: Collection[bytes], tier: int, hour: int) -> Collection[int]:
        """The blocks where these keys can be. Many keys are in nearly all, which spares working it out."""
        ids = self._ids(tier, hour)
        if len(keys) >= 3 * len(ids):
            return ids
        return {ids[place_of(code_of(key), len(ids))] for key in keys}

    def _blocks(self, ids: Collection[int]) -> Iterable[tuple[int, Counts]]:
        return self._stored(ids, unpack)

    def _stored(self, ids: Iterable[int], opener: Callable[[bytes], T]) -> Iterator[tuple[int, T]]:
        """An empty block has no row, and is left out."""
        for some in chunks(ids, _BLOCKS_A_QUERY):
            stored = dict(self._database.query_in("SELECT id, data FROM trend_blocks WHERE id IN ({})", some))
            for block_id in filter(stored.__contains__, some):
                try:
                    block = opener(stored[block_id])
                except (zlib.error, TypeError, ValueError) as error:
                    raise FormatError(
                        f"The table trend_blocks in {self._database.location} is damaged. "
                        "Run `shardcrawl trends --rebuild`."
                    ) from error
                yield block_id, block


class _Editor(Sheets):
    """Makes one set of changes. It keeps the blocks that it reads, and writes those that it changed."""

    def __init__(self, database: Database, kind: int, hours: Iterable[int]) -> None:
        super().__init__(database, kind, hours)
        self._open: dict[int, Counts] = {}  # By block id.
        self._changed: set[int] = set()

    def add(self, changes: dict[int, Counts]) -> None:
        old = self.find(changes)
        leaving: dict[tuple[int, int], list[bytes]] = defaultdict(list)  # By tier and hour.
        coming: dict[tuple[int, int], Counts] = defaultdict(dict)
        for hour, amounts in changes.items():
            for key, amount in amounts.items():
                count = old[hour].get(key, 0)
                if count:
                    leaving[tier_of(count), hour].append(key)
                if count + amount > 0:
                    coming[tier_of(count + amount), hour][key] = count + amount
        touched = sorted(leaving.keys() | coming.keys())
        # Each of these stages reads its blocks in few queries, however many hours there are.
        split: list[tuple[int, Counts]] = []
        for tier, hour in touched:
            ids = self._ids(tier, hour)
            for key in leaving[tier, hour]:
                del self._edit(ids[place_of(code_of(key), len(ids))])[key]
            self._resize(tier, hour, _weight(coming[tier, hour]) - _weight(leaving[tier, hour]))
            added = range(len(ids), self._tiers[tier][hour].blocks) if ids else ()
            split += [
                (ids[place], coming[tier, hour]) for place in {place_of(new, len(ids)) for new in added}
            ]
        self._blocks([block_id for block_id, _ in split])
        for block_id, to_place in split:
            to_place.update(self._edit(block_id))
            self._open[block_id] = {}
        self._place(coming)
        self._write(touched)

    def _resize(self, tier: int, hour: int, gain: int) -> None:
        blocks, weight = self._tiers[tier].get(hour, Tier(1, 0))
        self._tiers[tier][hour] = Tier(max(blocks, (weight + gain) // _BLOCK_WEIGHT + 1), weight + gain)

    def _place(self, coming: dict[tuple[int, int], Counts]) -> None:
        by_block: dict[int, Counts] = defaultdict(dict)
        for (tier, hour), counts in coming.items():
            ids = self._ids(tier, hour)
            for key, count in counts.items():
                by_block[ids[place_of(code_of(key), len(ids))]][key] = count
        self._blocks(by_block)
        for block_id, counts in by_block.items():
            self._edit(block_id).update(counts)

    def _write(self, touched: list[tuple[int, int]]) -> None:
        database = self._database
        blocks = [(block_id, self._open[block_id]) for block_id in sorted(self._changed)]
        database.executemany(
            database.upsert_sql("trend_blocks", ["id"], replace=["data"]),
            [(block_id, pack(counts)) for block_id, counts in blocks if counts],
        )
        database.executemany(
            "DELETE FROM trend_blocks WHERE id = ?",
            [(block_id,) for block_id, counts in blocks if not counts],
        )
        tiers = [((self._kind, hour, tier), self._tiers[tier][hour]) for tier, hour in touched]
        database.executemany(
            database.upsert_sql("trend_tiers", ["kind", "hour", "tier"], replace=["blocks", "weight"]),
            [(*key, *each) for key, each in tiers if each.weight],
        )
        database.executemany(
            "DELETE FROM trend_tiers WHERE kind = ? AND hour = ? AND tier = ?",
            [key for key, each in tiers if not each.weight],
        )

    def _edit(self, block_id: int) -> Counts:
        self._changed.add(block_id)
        return self._open[block_id]

    def _blocks(self, ids: Collection[int]) -> Iterable[tuple[int, Counts]]:
        """Opens them."""
        closed: dict[int, Counts] = {block_id: {} for block_id in ids if block_id not in self._open}
        self._open |= closed | dict(self._stored(closed, unpack))
        return [(block_id, self._open[block_id]) for block_id in ids]


def _weight(keys: Collection[bytes]) -> int:
    return sum(map(len, keys)) + _KEY_WEIGHT * len(keys)
