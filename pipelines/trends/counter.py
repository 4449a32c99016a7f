"""The default counter: it reads the change feed in this process, and needs no other server."""

import logging
import math
import time
from collections.abc import Callable

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Row, Store
from shardcrawl.pipelines.trends import rollup
from shardcrawl.pipelines.trends import state as states
from shardcrawl.pipelines.trends.batch import Batch
from shardcrawl.pipelines.trends.ids import IdSet
from shardcrawl.pipelines.trends.state import State
from shardcrawl.pipelines.trends.values import tally
from shardcrawl.pipelines.trends.windows import hour_of

logger = logging.getLogger(__name__)


def update(
    store: Store,
    config: Config,
    seconds: float = math.inf,
    progress: Callable[[int, int], object] | None = None,
) -> int:
    """Count the items stored by now, and return how many this call counted.

    It does nothing while a Spark job counts. It starts no batch after `seconds`, except its first. Any
    number of processes may call it at once. `progress` gets the items counted in all, and those stored.
    """
    deadline = time.monotonic() + seconds
    last_id, counted = store.last_id(), 0
    while True:
        state = current_state(store)
        if state.live_job:
            return counted
        state = tidy(store, config, state, deadline)
        if state.chore == "clear" or (done := count_missing(store, config, state, last_id)) is None:
            return counted
        counted += done
        if progress:
            progress(len(state.counted) + done, last_id)
        if time.monotonic() >= deadline:
            return counted


def rebuild(store: Store) -> None:
    """Forget all counts. The next counter starts from the first item."""
    states.prepare(store.database)
    states.write(store.database, State().cleared())


def current_state(store: Store) -> State:
    """The state for a counter. Makes the tables, and starts afresh if the counts are of other rows."""
    states.prepare(store.database)
    state = states.read(store.database)
    if not state.fits(store):
        logger.warning("The counts do not fit the store, as after a restore or upgrade. Counting afresh.")
        with states.locked(store.database) as latest:
            if latest.token == state.token:
                vars(latest).update(vars(latest.cleared()))
        return latest
    return state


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
    rows: list[Row] = []
    for first, last in state.counted.gaps(last_id):
        rows += store.rows(first - 1, size - len(rows), before_id=last + 1)
        if len(rows) >= size:
            break
    if not rows:
        return None
    batch = Batch.of(tally(rows), IdSet.of(row.id for row in rows), store.position_of(rows[-1]), state)
    with states.locked(store.database) as latest:
        added = latest.live_job in ("", job) and batch.add(store.database, latest)
    return len(rows) if added else 0
