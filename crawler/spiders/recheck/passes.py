"""A pass walks the due rows once, oldest check first. Its place is a note in the frontier.

Any node may move the pass on, so none is special and any may die. Tasks are queued before the note moves: a
kill repeats a page of links, and never skips one.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from shardcrawl.crawler.frontier.base import Frontier, Report, Task
from shardcrawl.crawler.frontier.notes import RECHECK_LOCK, RECHECK_PASS, Flag, RecheckPass
from shardcrawl.pipelines.store import Row, Store

SITE = "stored links"

_PAST_ALL_IDS = 2**62


def new_pass(store: Store, days: float) -> RecheckPass:
    return RecheckPass(store.identity, days, datetime.now(UTC).isoformat(), store.last_id())


def checked_before(place: RecheckPass) -> datetime:
    return datetime.fromisoformat(place.began) - timedelta(days=place.days)


def next_page(store: Store, place: RecheckPass, size: int) -> tuple[list[Row], RecheckPass]:
    """The next due rows, and the pass as it stands after them."""
    after_check = datetime.fromisoformat(place.after_check) if place.after_check else None
    rows = store.due_for_check(checked_before(place), (after_check, place.after_id), size)
    if not rows:
        return [], replace(place, done=True)
    checked_at, last = rows[-1].check_order
    if checked_at is None and last > place.last_id:
        last = _PAST_ALL_IDS
    moved = replace(place, after_check=checked_at.isoformat() if checked_at else None, after_id=last)
    return [row for row in rows if row.id <= place.last_id], moved


def current(frontier: Frontier) -> RecheckPass | None:
    return RECHECK_PASS.get(frontier, "")


def join(frontier: Frontier, spider: str, own: RecheckPass) -> RecheckPass | None:
    """The unfinished pass of the same store and age, or else `own`. None means: try again in a moment."""
    found = current(frontier)
    same = found and (found.store, found.days) == (own.store, own.days)
    if found and same and (not found.done or frontier.exchange(spider, Report()).pending):
        return found
    return own if advance(frontier, spider, found, own, ()) else None


def advance(
    frontier: Frontier, spider: str, old: RecheckPass | None, new: RecheckPass, tasks: Sequence[Task]
) -> bool:
    """Queue `tasks` and move the pass, unless another node has moved it or is doing so."""
    # If the lock runs out under a slow node, some links are fetched twice.
    if not RECHECK_LOCK.claim(frontier, "", Flag()):
        return False
    try:
        if current(frontier) != old:
            return False
        frontier.add(spider, SITE, tasks)
        RECHECK_PASS.put(frontier, "", new)
        return True
    finally:
        RECHECK_LOCK.delete(frontier, "")
