"""Scrapy's AutoThrottle rule. The frontier keeps each host's interval, so all nodes slow down together."""

import math
from dataclasses import dataclass

from shardcrawl.pipelines.config import Config


@dataclass(frozen=True, slots=True)
class Throttle:
    """An interval runs from the start of one download to the start of the next, as Scrapy's delay does."""

    start_ms: int
    most_ms: int
    target_concurrency: float
    debug: bool = False

    @classmethod
    def from_config(cls, config: Config) -> "Throttle | None":
        if not config.flag("AUTOTHROTTLE_ENABLED"):
            return None
        return cls(
            math.ceil(config.number("AUTOTHROTTLE_START_DELAY") * 1000),
            math.ceil(config.number("AUTOTHROTTLE_MAX_DELAY") * 1000),
            config.number("AUTOTHROTTLE_TARGET_CONCURRENCY", 0.001),
            config.flag("AUTOTHROTTLE_DEBUG"),
        )

    def adjusted(self, interval_ms: int, latency_ms: int, status: int) -> int:
        """It rises at once and falls by halves. An error page comes fast, and must not speed a crawl up."""
        target_ms = latency_ms / self.target_concurrency
        new_ms = min(self.most_ms, math.ceil(max(target_ms, (interval_ms + target_ms) / 2)))
        return new_ms if status == 200 else max(new_ms, interval_ms)

    def slots(self, interval_ms: int, latency_ms: int) -> int:
        """How many downloads overlap at that interval."""
        overlap = math.ceil(latency_ms / max(1, interval_ms))
        return max(1, min(overlap, math.ceil(self.target_concurrency)))
