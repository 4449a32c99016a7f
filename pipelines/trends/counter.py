"""The default counter: it reads new rows and the change log in this process, and needs no other server.

Both come down to `_settle`, which compares how some rows stand in the counts with how they stand in the
store, and writes the difference. Settling a row twice changes nothing, so no order has to be kept.
"""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.following import read_with_head
from shardcrawl.pipelines.store import ERASED, Change, Position, Row, Store
from shardcrawl.pipelines.store.database import chunks
from shardcrawl.pipelines.trends import rollup
from shardcrawl.pipelines.trends import state as states
from shardcrawl.pipelines.trends.batch import Batch
from shardcrawl.pipelines.trends.ids import IdSet
from shardcrawl.pipelines.trends.state import State
from shardcrawl.pipelines.trends.values import RowHours, post_hour, tally
from shardcrawl.pipelines.trends.windows import hour_of

logger = logging.getLogger(__name__)


def update(
    store: Store,
    config: Config,
    seconds: float = math.inf,
    progress: Callable[[int, int], object] | None = None,
) -> int:
    """Count the rows stored and the changes logged by now, and return how many this call counted.

    It does nothing while a Spark job counts. It starts no batch after `seconds`, except its first. Any
    number of processes may call it at once. `progress` gets the number counted in all, and that to reach.
    """
    deadline = time.monotonic() + seconds
    head, counted = store.head(), 0
    while True:
        state = current_state(store)
        if state.live_job:
            return counted
        state = tidy(store, config, state, deadline)
        if not state.is_ready:
            return counted
        done = count_missing(store, config, state, head.id)
        if done is None:
            done = count_changes(store, config, state, head.change)
        if done is None:
            return counted
        counted += done
        if progress:
            progress(len(state.counted) + state.last_change + done, head.id + head.change)
        if time.monotonic() >= deadline:
            return counted


def forget(store: Store, config: Config, row_ids: Iterable[int]) -> None:
    """Take rows that are no longer shown out of the counts at once, also while a Spark job counts.

    An erase calls this before it wipes their text, which tells what they were counted under.
    """
    if not states.exists(store.database):
        return
    for some in chunks(row_ids, config.integer("TRENDS_BATCH_SIZE", minimum=1)):
        settled = False
        while not settled:
            state = tidy(store, config, current_state(store))
            rows, head = read_with_head(store, partial(store.get, some))
            settled = _settle(store, state, head, rows, job=None)


def rebuild(store: Store) -> None:
    """Forget all counts. The next counter starts from the first item."""
    states.prepare(store.database)
    states.write(store.database, State().cleared())


def current_state(store: Store) -> State:
    """The state for a counter. Makes the tables, and starts afresh if the counts are of other rows."""
    states.prepare(store.database)
    state = states.read(store.database)
    if state.fits(store):
        return state
    return _start_afresh(store, state, "The counts do not fit the store, as after a restore or upgrade.")


def tidy(store: Store, config: Config, state: State, deadline: float = math.inf) -> State:
    """Roll old hours up and finish deletions, until the deadline. Returns the state after that."""
    horizons = rollup.Horizons.at(hour_of(), config)
    while horizons.due(state):
        rollup.step(store.database, horizons)
        state = states.read(store.database)
        if time.monotonic() >= deadline:
            break
    return state


def count_missing(store: Store, config: Config, state: State, last_id: int, job: str = "") -> int | None:
    """Count one batch of the ids up to `last_id` that `state` lacks. None if it lacks none.

    Gives 0 if another counter was faster, or a Spark job other than `job` has taken over.
    """
    size = config.integer("TRENDS_BATCH_SIZE", minimum=1)

    def read() -> list[Row]:
        rows: list[Row] = []
        for first, last in state.counted.gaps(last_id):
            rows += store.rows(first - 1, size - len(rows), before_id=last + 1)
            if len(rows) >= size:
                break
        return rows

    if next(state.counted.gaps(last_id), None) is None:
        return None
    rows, head = read_with_head(store, read)
    if not rows:
        return None
    return len(rows) if _settle(store, state, head, rows, job) else 0


def count_changes(store: Store, config: Config, state: State, last_change: int, job: str = "") -> int | None:
    """Like `count_missing`, for the entries of the change log up to `last_change`."""
    size = min(config.integer("TRENDS_BATCH_SIZE", minimum=1), last_change - state.last_change)
    if size <= 0:
        return None

    def read() -> tuple[list[Change], list[Row]]:
        changes = store.changes(state.last_change, size)
        return changes, store.get({change.row_id for change in changes})

    (changes, rows), head = read_with_head(store, read)
    if not changes:
        return None
    return len(changes) if _settle(store, state, head, rows, job, changes[-1].number) else 0


def _settle(
    store: Store, state: State, head: Position, rows: list[Row], job: str | None, last_change: int = 0
) -> bool:
    """Make the counts show `rows` as they are now. False if nothing was written, and the caller must retry.

    `head` covers the rows. A `job` of None does not give way to a Spark job.
    """
    old_rows = [row for row in rows if row.id in state.counted]
    old_hours = _counted_hours(store, old_rows)
    new_hours: RowHours = {row.id: post_hour(row) if row.is_current else None for row in rows}
    moved = [row for row in rows if old_hours.get(row.id) != new_hours[row.id]]
    if any(row.state == ERASED for row in moved):
        _start_afresh(store, state, "A row was erased while it was still in the counts.")
        return False

    counts = tally((row for row in moved if row.is_current), post_hour)
    taken = {row.id: hour for row in moved if (hour := old_hours.get(row.id)) is not None}
    for key, values in tally((row for row in moved if row.id in taken), lambda row: taken[row.id]).items():
        counts.setdefault(key, Counter()).subtract(values)
    to_note = {
        row.id: new_hours[row.id]
        for row in rows
        if new_hours[row.id] != old_hours.get(row.id, hour_of(row.crawled_at))
    }
    batch = Batch.of(counts, IdSet.of(new_hours), to_note, head, state)
    with states.locked(store.database) as latest:
        may_count = job is None or latest.live_job in ("", job)
        # A failover or a restore may have taken away some of what was read.
        still_stands = store.holds(head) and _counted_hours(store, old_rows) == old_hours
        if not (may_count and still_stands and batch.add(store.database, latest)):
            return False
        latest.last_change = max(latest.last_change, last_change)
    return True


def _counted_hours(store: Store, rows: list[Row]) -> RowHours:
    """The hour under which each of these counted rows stands."""
    hours: RowHours = {row.id: hour_of(row.crawled_at) for row in rows}
    return hours | dict(store.database.query_in("SELECT id, hour FROM trend_rows WHERE id IN ({})", hours))


def _start_afresh(store: Store, state: State, reason: str) -> State:
    """Have everything counted again, unless another counter has moved on from `state`."""
    with states.locked(store.database) as latest:
        if latest.token == state.token:
            logger.warning("%s Counting afresh.", reason)
            vars(latest).update(vars(latest.cleared()))
    return latest
