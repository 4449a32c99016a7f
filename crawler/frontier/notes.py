"""Everything that nodes share through the frontier, apart from tasks, marks and host clocks.

A note is small, and can be learned again: nearly all have a lifetime, and `reset` deletes them all.
"""

import json
from dataclasses import dataclass

from shardcrawl.crawler.frontier.rules import DAY_MS, GONE_MS
from shardcrawl.crawler.frontier.typed_note import Note


@dataclass(frozen=True, slots=True)
class Flag:
    """A note that says all by being there."""


@dataclass(frozen=True, slots=True)
class Robots:
    """With no field set, it is a claim: some node has queued the task that fetches the file."""

    text: str | None = None  # Empty text allows everything.
    unreachable: str = ""  # Why the file could not be read.
    retrying: bool = False  # It is still on its way, but a try has failed.
    error: str = ""  # The name of the exception that made it unreachable.


@dataclass(frozen=True, slots=True)
class StartFailure:
    cause: str = ""
    moved_to: str = ""  # The start URL that took this one's place.


@dataclass(frozen=True, slots=True)
class StoredPlan:
    rule: str  # As `SiteRule.to_json` gives it.
    keep_all: bool
    delay_ms: int


@dataclass(frozen=True, slots=True)
class PlanId:
    id: str  # The key of a PLAN note. Many sites share one plan.


@dataclass(frozen=True, slots=True)
class RecheckPass:
    store: str
    days: float
    began: str  # ISO 8601, as is `after_check`.
    last_id: int  # Rows that are stored later wait for the next pass, so that this one ends.
    after_check: str | None = None
    after_id: int = 0
    done: bool = False  # Every due row is queued.


@dataclass(frozen=True, slots=True)
class Crawl:
    """What the nodes of one spider share, from the first one's start until its queue is drained."""

    id: str
    since_s: int  # From `Frontier.fresh_start_s`.
    started_s: int  # The same clock's time when its start requests were last queued.
    arguments: dict[str, int]  # A fingerprint of each of the spider's arguments, by name.


@dataclass(frozen=True, slots=True)
class Cookies:
    by_place: dict[str, str]  # Each cookie as JSON, by its domain, path and name.


@dataclass(frozen=True, slots=True)
class Parent:
    fingerprint: int


@dataclass(frozen=True, slots=True)
class Renders:
    proven: bool = False  # A browser has found more on such a page than plain HTTP did.
    misses: int = 0  # The renders in a row that found nothing more.


@dataclass(frozen=True, slots=True)
class Notice:
    places: list[str]  # The first few paths that showed it.
    lasts: bool = False  # Waiting did not make it go away.


@dataclass(frozen=True, slots=True)
class Gate:
    wall: str  # The name of a `Wall`.


@dataclass(frozen=True, slots=True)
class Refill:
    id: str


# Release 0.1.0 wrote these notes with no version.


def _old_flag(text: str) -> Flag:
    return Flag()


def _old_robots(text: str) -> Robots:
    fields = json.loads(text)
    return Robots(fields.get("text"), fields.get("unreachable", ""), "retrying" in fields)


def _old_failure(text: str) -> StartFailure:
    if text.startswith("moved to "):
        return StartFailure(moved_to=text.removeprefix("moved to "))
    return StartFailure(cause=text)


def _old_plan_id(text: str) -> PlanId:
    return PlanId(text.removeprefix("plan:"))


# By origin: its robots.txt, kept for as long as RFC 9309 allows in section 2.4.
ROBOTS = Note("robots", Robots, 1, DAY_MS, from_unversioned=_old_robots)
# By origin: it has answered lately, so its pages wait through an outage.
ANSWERED = Note("answered", Flag, 1, 7 * DAY_MS, from_unversioned=_old_flag)
# By the `site_of` name: a start URL named this host, so it may have a private address.
NAMED = Note("named", Flag, 1, GONE_MS, renewed_by_reading=True, from_unversioned=_old_flag)
# By spider and fingerprint, as `site:123`: how a start URL failed, on whichever node ran it.
START_FAILURE = Note("failed", StartFailure, 1, DAY_MS, from_unversioned=_old_failure)

# By its id: how a site is to be crawled, so that a worker needs no arguments.
PLAN = Note("plan", StoredPlan, 1, GONE_MS, renewed_by_reading=True)
# By site: its plan.
SITE_PLAN = Note("site", PlanId, 1, GONE_MS, renewed_by_reading=True, from_unversioned=_old_plan_id)
# By the `site_of` name: the last plan that started on a part of this host.
HOST_PLAN = Note("host", PlanId, 1, GONE_MS, renewed_by_reading=True, from_unversioned=_old_plan_id)

# By the kind of page: what a browser was worth there. When the note has gone, a browser is tried again.
RENDERS = Note("renders", Renders, 1, DAY_MS // 4)
# By the `site_of` name and a short page's checksum: where that page was shown.
NOTICE = Note("notice", Notice, 1, DAY_MS)
# By its URL with no query: a wall that a site redirects to.
GATE = Note("gate", Gate, 1, DAY_MS // 24)

# With no key: how far the recheck has come, and the lock under which a node moves that on.
RECHECK_PASS = Note("recheck:pass", RecheckPass, 1, GONE_MS)
RECHECK_LOCK = Note("recheck:lock", Flag, 1, 5000, from_unversioned=_old_flag)

# With no key: a new id each time the marks were forgotten because the store had lost rows. It never expires.
REFILL = Note("refill", Refill, 1, 0)

# By spider: its latest crawl, and the lock under which a node joins or leaves that.
CRAWL = Note("crawl", Crawl, 1, GONE_MS)
CRAWL_LOCK = Note("crawl-lock", Flag, 1, 15_000)
# By crawl id, cookie jar and domain: the cookies of another project's spider.
COOKIES = Note("cookies", Cookies, 1, 7 * DAY_MS)
# By crawl id and fingerprint: the page under whose lease a request that cannot be stored is run.
PARENT = Note("parent", Parent, 1, 7 * DAY_MS)
