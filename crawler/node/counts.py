"""A node's counters. They live in Scrapy's stats, so extensions and the stats dump see them too."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from scrapy.statscollectors import StatsCollector

PREFIX = "shardcrawl/"
_SKIPPED = f"{PREFIX}skipped/"
_ERRORS = f"{PREFIX}errors/"
HEADLINE = ("pages", "new", "duplicate", "errors", "dead")


class Counts:
    def __init__(self, stats: StatsCollector, queue: str = "disk") -> None:
        # What was added here. A collector such as scrapy-redis's sums over all nodes and all runs.
        self.own: Counter[str] = Counter()
        self._queue = queue
        self._stats = stats
        self._count = stats.inc_value  # Looking it up is slower than calling it.

    def add(self, name: str, count: int = 1) -> None:
        self.own[name] += count
        self._count(PREFIX + name, count)

    def get(self, name: str) -> int:
        return int(self._stats.get_value(PREFIX + name, 0))

    def scrapy(self, name: str, count: int = 1) -> None:
        """A counter of the Scrapy part whose work the node does."""
        self._count(name, count)

    def scheduled(self, step: str, count: int = 1) -> None:
        """`step` is "enqueued" or "dequeued". Scrapy counts a total, and scrapy-redis only by its queue."""
        if count:
            self._count(f"scheduler/{step}", count)
            self._count(f"scheduler/{step}/{self._queue}", count)

    def skip(self, cause: str, count: int = 1) -> None:
        self._count(_SKIPPED + cause.replace("_", " "), count)

    def skip_all(self, counts: Mapping[str, int]) -> None:
        for cause, count in counts.items():
            self.skip(cause, count)

    def error(self, cause: str) -> None:
        """Counted under the cause's first words, which name its kind and not its page."""
        self.add("errors")
        kind = cause.partition(":")[0]
        if kind.startswith(("cannot connect", "cannot find", "TLS")):
            kind = "cannot connect"
        self._count(_ERRORS + kind[:60])

    def headline(self) -> dict[str, int]:
        return {name: self.get(name) for name in HEADLINE}


def own_counts(stats: Mapping[str, Any]) -> Counter[str]:
    """The counters in a stats dictionary, without their prefix."""
    return Counter(
        {
            name.removeprefix(PREFIX): value
            for name, value in stats.items()
            if name.startswith(PREFIX) and isinstance(value, int)
        }
    )
