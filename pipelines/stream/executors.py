"""The part of the Spark job that runs in the executors. It touches no database.

A micro-batch goes through `sift`, a shuffle by id that brings copies of a message together, `count`, and a
shuffle by kind and hour that ends in `merge`. A `Report` travels with the counts, under the key `REPORT`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shardcrawl.pipelines.stream.messages import MalformedError, Message, decode
from shardcrawl.pipelines.trends.ids import IdSet
from shardcrawl.pipelines.trends.values import RowHours, post_hour, tally
from shardcrawl.pipelines.trends.windows import hour_of

REPORT = (-1, -1)
MALFORMED_KEPT = 1000
_EXCERPT_BYTES = 1000


class Malformed(NamedTuple):
    partition: int
    offset: int
    reason: str
    excerpt: bytes


@dataclass
class Report:
    """What a batch held, apart from its counts."""

    ids: IdSet = field(default_factory=IdSet)  # Those in the counts.
    row_hours: RowHours = field(default_factory=dict)
    offsets: dict[str, int] = field(default_factory=dict)  # Past the last message, by partition.
    malformed: int = 0
    examples: list[Malformed] = field(default_factory=list)

    def update(self, other: "Report") -> None:
        self.ids |= other.ids
        self.row_hours.update(other.row_hours)
        self.offsets = furthest(self.offsets, other.offsets)
        self.malformed += other.malformed
        self.examples = sorted(self.examples + other.examples)[:MALFORMED_KEPT]


def furthest(one: dict[str, int], other: dict[str, int]) -> dict[str, int]:
    return {partition: max(one.get(partition, 0), other.get(partition, 0)) for partition in one | other}


@dataclass(frozen=True)
class Sieve:
    """What the driver knows at the start of a batch."""

    counted: IdSet  # With the erased rows, whose old messages still hold their text.
    claims: dict[str, int]  # See `kafka_ledger`.
    offsets: dict[str, int]  # Malformed messages before these have been reported.
    shares: int

    def sift(self, records: Iterable[tuple[int, int, bytes | None]]) -> Iterator[tuple[int, Any]]:
        """From (partition, offset, value) to lists of the messages that are still to count, by share."""
        report, ends = Report(), {}
        shares: dict[int, list[Message]] = defaultdict(list)
        for partition, offset, value in records:
            ends[partition] = offset + 1
            try:
                message = decode(value)
            except MalformedError as error:
                if offset >= self.offsets.get(str(partition), 0):
                    report.malformed += 1
                    if len(report.examples) < MALFORMED_KEPT:
                        excerpt = bytes(value or b"")[:_EXCERPT_BYTES]
                        report.examples.append(Malformed(partition, offset, str(error), excerpt))
                continue
            # The driver counts an item from the store if no whole message within a claim shows it.
            # No claim vouches for the blank copy of an erased row, since a failover can undo the erase.
            is_claimed = message.id <= self.claims.get(message.run, 0) and message.state != "erased"
            if is_claimed and not message.clipped and message.id not in self.counted:
                shares[message.id // 64 % self.shares].append(message)
        report.offsets = {str(partition): end for partition, end in ends.items()}
        yield 0, report
        yield from shares.items()


def count(parts: Iterable[tuple[int, Any]]) -> Iterator[tuple[tuple[int, int], Any]]:
    """The counts of one share, with each id once."""
    report, messages = Report(), {}
    for _, part in parts:
        if isinstance(part, Report):
            report.update(part)
        else:
            messages.update({message.id: message for message in part})
    report.ids = IdSet.of(messages)
    for message in messages.values():
        hour = post_hour(message) if message.is_current else None
        if hour != hour_of(message.crawled_at):
            report.row_hours[message.id] = hour
    yield REPORT, report
    yield from tally(message for message in messages.values() if message.is_current).items()


def merge(one: Any, other: Any) -> Any:
    """Two counters, or two reports."""
    one.update(other)
    return one
