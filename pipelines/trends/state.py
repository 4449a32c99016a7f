"""The tables of the counts, and the one row that says what is in them.

trend_blocks  The packed counts of each hour and of all time: see `blocks.py`. Before `hourly_from`, a day's
              counts are under its first hour.
trend_tiers   How many blocks each tier of each sheet has.
trend_rows    The hour under which a counted row stands, or NULL if it adds nothing to the counts. A row that
              stands under the hour of its crawl has no entry.
trend_state   One row: a `State` as JSON. Its row lock is the counters' write lock.
"""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store import Database, Position, Store
from shardcrawl.pipelines.trends.ids import IdSet
from shardcrawl.pipelines.trends.migrations import MIGRATIONS, PACKED_FROM
from shardcrawl.pipelines.trends.values import DEFINITION
from shardcrawl.pipelines.trends.windows import DAWN

COMPONENT = "trends"


@dataclass
class State:
    definition: int = DEFINITION
    counted: IdSet = field(default_factory=IdSet)
    last_change: int = 0  # The entries of the change log up to this one are in the counts.
    position: str = ""  # A `Position` at or past all that is counted. If the store lacks it, it was restored.
    token: str = ""  # Changes with the counts. It is random, since a restore would make a number repeat.
    hourly_from: int = DAWN
    kept_from: int = DAWN  # Earlier hours are in the totals only.
    chore: Literal["", "clear", "expire", "pack", "drop"] = ""  # Work that takes several transactions.
    packed_to: tuple[int, int, str] | None = None  # How far the chore "pack" has come.
    job: str = ""  # The Spark job that counts, until the Unix time `job_until`.
    job_until: float = 0
    topic_id: str = ""  # The topic that `offsets` are in.
    offsets: dict[str, int] = field(default_factory=dict)  # The next message to read, by partition.
    set_aside: int = 0  # Malformed messages so far.

    @property
    def live_job(self) -> str:
        return self.job if time.time() < self.job_until else ""

    @property
    def is_ready(self) -> bool:
        """False during a chore that no count may be added before."""
        return self.chore not in ("clear", "pack")

    def cleared(self) -> "State":
        """The state from which everything is counted again."""
        return State(token=new_token(), chore="clear", job=self.job, job_until=self.job_until)

    def fits(self, store: Store) -> bool:
        """False if the counts are of other rows than the store has now, or by older rules."""
        if self.definition != DEFINITION:
            return False
        return not self.position or store.holds(Position.parse(self.position))


def new_token() -> str:
    return secrets.token_hex(8)


def exists(database: Database) -> bool:
    """Whether the tables are there, in any format. Refuses one from a newer release."""
    return database.format_version(COMPONENT, len(MIGRATIONS)) > 0


def prepare(database: Database) -> None:
    database.migrate(COMPONENT, MIGRATIONS)


def read(database: Database, lock: str = "") -> State:
    rows = database.query(f"SELECT state FROM trend_state WHERE id = 1 {lock}")
    try:
        fields = json.loads(rows[0][0])
        if "mark" in fields:  # Its name in format 1.
            fields["position"] = fields.pop("mark")
        state = State(**fields | {"counted": IdSet.of_ranges(fields["counted"])})
    except (LookupError, TypeError, ValueError) as error:
        raise FormatError(
            f"The table trend_state in {database.location} is damaged. Run `shardcrawl trends --rebuild`."
        ) from error
    if state.definition > DEFINITION:
        raise FormatError(f"The counts in {database.location} come from a newer release. Upgrade shardcrawl.")
    return state


def write(database: Database, state: State) -> None:
    database.execute(database.upsert_sql("trend_state", ["id"], replace=["state"]), [1, _dump(state)])


def _dump(state: State) -> str:
    return json.dumps(vars(state) | {"counted": state.counted.ranges}, separators=(",", ":"))


@contextmanager
def locked(database: Database) -> Iterator[State]:
    """A transaction that holds the write lock. What it changes in the state commits with it."""
    with database.transaction():
        state = read(database, database.for_update)
        before = _dump(state)
        yield state
        if _dump(state) != before:
            write(database, state)


@contextmanager
def snapshot(database: Database) -> Iterator[None]:
    """The queries within see the tables as of one moment, and hold up no counter."""
    if database.dialect == "mysql":
        database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        with database.transaction():
            yield
        return
    database.execute("SAVEPOINT counts")
    try:
        yield
    finally:
        database.execute("RELEASE counts")


def is_packed(database: Database) -> bool:
    """False while the counts of release 3dd67e4 are still to be read from their own tables."""
    version = database.format_version(COMPONENT, len(MIGRATIONS))
    return version >= PACKED_FROM and read(database).chore != "pack"


def usable(store: Store) -> State:
    """The state as a reader should see it: nothing is counted while the tables are absent or stale."""
    if not exists(store.database):
        return State()
    state = read(store.database)
    return state if state.fits(store) else state.cleared()
