"""What polls have taught of one site, as it is stored."""

import json
import zlib
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

from shardcrawl.crawler.sites.evidence import Evidence
from shardcrawl.crawler.sites.rhythm import DAY_S, HOUR_S, Rhythm
from shardcrawl.crawler.sites.schedule import Pace
from shardcrawl.crawler.sites.sources import Rank, Source


class Result(StrEnum):
    NEW_POSTS = "new posts"
    UNCHANGED = "unchanged"
    NOT_MODIFIED = "not modified"
    FAILED = "failed"


class Poll(NamedTuple):
    at: datetime
    url: str
    result: Result
    new: int  # Links that the source had not shown before.


class History(NamedTuple):
    source: str  # The URL that is polled.
    source_kind: str
    posts_a_day: float
    weekday: list[float]  # Posts in each hour, in UTC.
    weekend: list[float]
    polls: list[Poll]  # The latest, newest first.


@dataclass(slots=True)
class Memory:
    """Its format is that of its table. Links are kept as digests."""

    evidence: Evidence = field(default_factory=Evidence)
    pace: Pace | None = None  # None until a poll has ended.
    appetite: int | None = None  # As the planner has counted it.
    sources: list[Source] = field(default_factory=list)  # The cheapest first.
    poll: int = 0  # The number of the poll that is next or under way.
    step: int = 0  # Likewise for its requests, counted over all polls.
    compared_in: int = 0  # The last poll that read a second source,
    compared_at: float = 0.0  # and its time.
    failures: int = 0  # Polls that failed in a row.
    explored: str = ""  # The epoch of the frontier in which its archive was queued,
    explored_in: int = 0  # the last poll that did so,
    explored_at: float = 0.0  # and its time.
    rule: int = 0  # A digest of the rule by which its sources were read.
    moved_to: str = ""
    newest: list[int] = field(default_factory=list)  # The latest links that are known to be posts.
    missed: list[int] = field(default_factory=list)  # Posts that only a second source showed.
    gap: list[int] = field(default_factory=list)  # The window of a feed before it overflowed.
    dates: list[float | None] = field(default_factory=list)  # Of posts that the pace has yet to learn from.
    delays: list[float] = field(default_factory=list)  # Of the latest fresh posts, in seconds.
    log: list[tuple[float, str, str, int]] = field(default_factory=list)  # As in `Poll`, oldest first.

    @classmethod
    def unpack(cls, packed: bytes) -> "Memory":
        values = json.loads(zlib.decompress(packed))
        values["evidence"] = Evidence(**values["evidence"])
        values["sources"] = [Source(**source) for source in values["sources"]]
        if pace := values["pace"]:
            values["pace"] = Pace(**pace | {"rhythm": Rhythm(**pace["rhythm"])})
        return cls(**values)

    def pack(self) -> bytes:
        return zlib.compress(json.dumps(self, default=_as_dict, separators=(",", ":")).encode(), level=1)

    def start_over(self) -> None:
        """Under a new rule, pages that gave no post may give one. So each source is read anew."""
        self.sources = [Source(source.url, source.rank) for source in self.sources]
        self.explored, self.missed = "", []
        self.step += 1  # A request that is under way no longer counts.
        self.evidence.forget_misreading()

    def usable_sources(self) -> list[Source]:
        return [source for source in self.sources if source.rests_until <= self.poll]

    @property
    def main_source(self) -> Source | None:
        """The cheapest that works, and has not been seen to leave posts out."""
        return next((source for source in self.usable_sources() if not source.incomplete), None)

    def history(self) -> History:
        rhythm = self.pace.rhythm if self.pace else Rhythm()
        hourly = [rhythm.mean_rate * HOUR_S * share for share in rhythm.shape()]
        polls = [
            Poll(datetime.fromtimestamp(round(at), UTC), url, Result(result), new)
            for at, url, result, new in reversed(self.log)
        ]
        main = self.main_source or next(iter(self.sources), None)
        url, kind = (main.url, Rank(main.rank).name.lower().replace("_", " ")) if main else ("", "")
        return History(url, kind, rhythm.mean_rate * DAY_S, hourly[:24], hourly[24:], polls)


def _as_dict(part: Any) -> dict[str, Any]:
    values = {each.name: getattr(part, each.name) for each in fields(part)}
    if isinstance(part, Rhythm):  # In full, its numbers would be half of the text.
        values["posts"] = [round(posts, 4) for posts in part.posts]
        values["seconds"] = [round(seconds, 2) for seconds in part.seconds]
    return values
