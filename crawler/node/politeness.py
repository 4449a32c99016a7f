"""How long a host is left alone after an answer, and how long a retry waits."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from shardcrawl.crawler.node.throttle import Throttle
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError

_FIRST_BACKOFF_S = 0.25
_MAX_BACKOFF_S = 30.0
_MAX_PAGE_BACKOFF_S = 4.0  # A 500 is often one page's fault, and a run of such pages must not stall the rest.
_UNSAID_PAUSE_S = 5.0  # For a 429 or a captcha that names no time. It doubles while they go on.
_MAX_RETRY_WAIT_S = 300.0


class Pause(NamedTuple):
    """What a download says about its host."""

    seconds: float = 0.0
    reason: str = "delay"
    failed: bool | None = False  # As in `DownloadEnd`.


def retry_after_s(value: str, now: float, date: str = "") -> float | None:
    """The wait that a Retry-After header asks for, or None if it is junk.

    A moment is on the server's clock, so it counts from the answer's `date`. `now` (Unix time) stands in.
    """
    value = value.strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    until = _unix_time(value)
    return None if until is None else max(0.0, until - (_unix_time(date) or now))


def _unix_time(http_date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(http_date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def _doubled(first_s: float, times: int, most_s: float) -> float:
    return min(most_s, first_s * 2.0 ** min(times, 30))


def _slot_limits(name: str, limits: object, delay_s: float, slots: int) -> tuple[int, int]:
    try:
        given = Config(
            {"delay": delay_s, "concurrency": slots} | Config({"limits": limits}).mapping("limits")
        )
        return math.ceil(given.number("delay") * 1000), given.integer("concurrency", 1)
    except ConfigError as error:
        raise ConfigError(f"In DOWNLOAD_SLOTS[{name!r}], {error}") from None


@dataclass(frozen=True, slots=True)
class Politeness:
    delay_ms: int
    slots: int
    max_pause_s: float
    retry_delay_s: float
    max_failures: int
    retry_times: int = 0
    retry_statuses: frozenset[int] = frozenset()
    throttle: Throttle | None = None
    # The delay and the slots of each name in DOWNLOAD_SLOTS.
    by_slot: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    @classmethod
    def from_config(cls, config: Config) -> "Politeness":
        delay_s, slots = config.number("DOWNLOAD_DELAY"), config.integer("CONCURRENT_REQUESTS_PER_DOMAIN", 1)
        return cls(
            delay_ms=math.ceil(delay_s * 1000),
            slots=slots,
            max_pause_s=config.number("MAX_PAUSE_SECONDS"),
            retry_delay_s=config.number("RETRY_DELAY"),
            max_failures=config.integer("HOST_MAX_FAILURES", 1),
            retry_times=config.integer("RETRY_TIMES") if config.flag("RETRY_ENABLED") else 0,
            retry_statuses=frozenset(map(int, re.findall(r"[0-9]+", config.text("RETRY_HTTP_CODES")))),
            throttle=Throttle.from_config(config),
            by_slot={
                name: _slot_limits(name, limits, delay_s, slots)
                for name, limits in config.mapping("DOWNLOAD_SLOTS").items()
            },
        )

    def in_slot(self, name: str) -> "Politeness":
        """`name` is a request's `download_slot`, or else its host."""
        if name not in self.by_slot:
            return self
        delay_ms, slots = self.by_slot[name]
        return replace(self, delay_ms=delay_ms, slots=slots)

    def slots_at(self, delay_ms: int) -> int:
        """A gap runs from the end of the last download, so a host with a delay gets one at a time."""
        return 1 if delay_ms else self.slots

    def with_crawl_delay(self, delay_ms: int, crawl_delay_s: float) -> int:
        return max(delay_ms, math.ceil(min(crawl_delay_s, self.max_pause_s) * 1000))

    def retry_wait_ms(self, attempt: int) -> int:
        """The wait before retry number `attempt`, counted from 1."""
        return int(min(_MAX_RETRY_WAIT_S, self.retry_delay_s * 3 ** min(attempt - 1, 10)) * 1000)

    def robots_wait_ms(self, attempt: int) -> int:
        """Before an unreachable robots.txt is asked for again. The waits grow on from its own retries."""
        return max(1000, self.retry_wait_ms(attempt + 3))

    def told_to_wait(self, reason: str, asked_s: float | None, failures: int) -> Pause:
        """After a 429, a Retry-After or a captcha. `failures` is the host's count before this one."""
        seconds = _doubled(_UNSAID_PAUSE_S, failures, 60) if asked_s is None else asked_s
        return Pause(min(seconds, self.max_pause_s), reason, True)

    def after_failure(self, reason: str, failures: int, *, retry: bool, page_fault: bool = False) -> Pause:
        """A failed retry says more of its page than of its host, and has a growing wait of its own."""
        if retry:
            return Pause(failed=None)
        most_s = _MAX_PAGE_BACKOFF_S if page_fault else _MAX_BACKOFF_S
        seconds = _doubled(_FIRST_BACKOFF_S, failures - 1, most_s) if failures else 0.0
        return Pause(min(seconds, self.max_pause_s), f"backing off: {reason}", True)
