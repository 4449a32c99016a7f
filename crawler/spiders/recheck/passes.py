"""A pass walks the due rows once, oldest check first. Its place is a note in the frontier.

Any node may move the pass on, so none is special and any may die. Tasks are queued before the note moves: a
kill repeats a page of links, and never skips one.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta

from shardcrawl.crawler.frontier.base import Frontier, Report, Task
from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store import Row, Store

SPIDER = "recheck"
SITE = "stored links"

_VERSION = 1
_NOTE = "recheck:pass"
_LOCK = "recheck:lock"
_LOCK_MS = 5000  # Held for a few calls. If it runs out under a slow node, some links are fetched twice.
_PAST_ALL_IDS = 2**62


@dataclass(frozen=True, slots=True)
class Pass:
    store: str
    days: float
    began: str  # ISO 8601, as is `after_check`.
    last_id: int  # Rows that are stored later wait for the next pass, so that this one ends.
    after_check: str | None = None
    after_id: int = 0
    done: bool = False  # Every due row is queued.

    @classmethod
    def new(cls, store: Store, days: float) -> "Pass":
        return cls(store.identity, days, datetime.now(UTC).isoformat(), store.last_id())

    @property
    def checked_before(self) -> datetime:
        return datetime.fromisoformat(self.began) - timedelta(days=self.days)

    def next_page(self, store: Store, size: int) -> tuple[list[Row], "Pass"]:
        """The next due rows, and the pass as it stands after them."""
        after = datetime.fromisoformat(self.after_check) if self.after_check else None, self.after_id
        rows = store.due_for_check(self.checked_before, after, size)
        if not rows:
            return [], replace(self, done=True)
        checked_at, last = rows[-1].check_order
        if checked_at is None and last > self.last_id:
            last = _PAST_ALL_IDS
        moved = replace(self, after_check=checked_at.isoformat() if checked_at else None, after_id=last)
        return [row for row in rows if row.id <= self.last_id], moved


def current(frontier: Frontier) -> Pass | None:
    if (text := frontier.note(_NOTE)) is None:
        return None
    fields = json.loads(text)
    if fields.pop("version") > _VERSION:
        raise FormatError("The recheck in the frontier was started by a newer release. Upgrade this node.")
    return Pass(**fields)


def join(frontier: Frontier, own: Pass) -> Pass | None:
    """The unfinished pass of the same store and age, or else `own`. None means: try again in a moment."""
    found = current(frontier)
    same = found and (found.store, found.days) == (own.store, own.days)
    if found and same and (not found.done or frontier.exchange(SPIDER, Report()).pending):
        return found
    return own if advance(frontier, found, own, ()) else None


def advance(frontier: Frontier, old: Pass | None, new: Pass, tasks: Sequence[Task]) -> bool:
    """Queue `tasks` and move the pass, unless another node has moved it or is doing so."""
    if not frontier.put_note(_LOCK, "1", _LOCK_MS, if_absent=True):
        return False
    try:
        if current(frontier) != old:
            return False
        frontier.add(SPIDER, SITE, tasks)
        frontier.put_note(_NOTE, json.dumps({"version": _VERSION, **asdict(new)}))
        return True
    finally:
        frontier.put_note(_LOCK, None)
