"""What polls have taught of one site."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from shardcrawl.crawler.sites.rhythm import DAY_S, HOUR_S, Rhythm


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
    rhythm: Rhythm = field(default_factory=Rhythm)

    @classmethod
    def from_json(cls, text: str) -> "Memory":
        return cls(Rhythm(**json.loads(text)["rhythm"]))

    def history(self) -> History:
        rate = self.rhythm.mean_rate
        hourly = [rate * HOUR_S * share for share in self.rhythm.shape()]
        return History("", "", rate * DAY_S, hourly[:24], hourly[24:], [])
