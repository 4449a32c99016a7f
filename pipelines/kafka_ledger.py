"""What has been published, kept in the store's database: one row of `stream_topics` for each topic.

After a restore or a failover, ids come again with other rows, while Kafka still holds the old ones. So each
message names the publisher's run, and a run claims ids here before it sends them. A restore takes the claims
back along with the rows, and a run that finds its claim changed gives way to a new run. A message therefore
shows a row of today's store exactly when its id is within its run's claim.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from shardcrawl.pipelines.errors import FormatError
from shardcrawl.pipelines.store import Database, Position, Store
from shardcrawl.pipelines.store.database import Migration

COMPONENT = "stream"
_RUNS_KEPT = 200  # The items of a forgotten run are counted from the store, if they are not counted yet.


@dataclass
class Ledger:
    topic_id: str = ""  # Kafka gives a topic a new id when it is made again.
    published: int = 0  # Kafka has confirmed every id up to this one.
    last_change: int = 0  # The same, for the entries of the change log.
    claimed: str = ""  # The store's head at the last claim, as a `Position`.
    claims: dict[str, int] = field(default_factory=dict)  # The last id of each run, oldest run first.
    # Only for the topic of posts: by partition, the messages before these agree with this ledger.
    offsets: dict[str, int] = field(default_factory=dict)

    def fits(self, store: Store) -> bool:
        """False if the items were restored or replaced without this table."""
        return not self.claimed or store.holds(Position.parse(self.claimed))

    def claim(self, run: str, last_id: int, head: Position) -> None:
        self.claims[run] = last_id
        self.claims = dict(list(self.claims.items())[-_RUNS_KEPT:])
        self.claimed = str(head)


def _first_tables(database: Database) -> None:
    database.execute(
        "CREATE TABLE IF NOT EXISTS stream_topics "
        f"(topic VARCHAR(249) NOT NULL PRIMARY KEY, ledger LONGTEXT NOT NULL) {database.table_options}"
    )
    database.execute(
        "CREATE TABLE IF NOT EXISTS stream_set_aside (number BIGINT NOT NULL PRIMARY KEY, "
        "topic VARCHAR(249) NOT NULL, kafka_partition INT NOT NULL, kafka_offset BIGINT NOT NULL, "
        f"reason VARCHAR(255) NOT NULL, excerpt BLOB NOT NULL) {database.table_options}"
    )


def _add_last_change(database: Database) -> None:
    """No table changes. The new format keeps out older releases, which would call the field damage."""


MIGRATIONS: list[Migration] = [_first_tables, _add_last_change]


def _read(database: Database, topic: str, lock: str = "") -> Ledger | None:
    rows = database.query(f"SELECT ledger FROM stream_topics WHERE topic = ? {lock}", [topic])
    try:
        return Ledger(**json.loads(rows[0][0])) if rows else None
    except (TypeError, ValueError) as error:
        raise FormatError(
            f"The row for {topic} in the table stream_topics is damaged. Delete it to publish afresh."
        ) from error


def read(store: Store, topic: str) -> Ledger | None:
    """None if nothing was ever published there. A ledger of other rows than the store's reads as empty."""
    if not store.database.format_version(COMPONENT, len(MIGRATIONS)):
        return None
    ledger = _read(store.database, topic)
    return ledger if ledger is None or ledger.fits(store) else Ledger()


@contextmanager
def locked(database: Database, topic: str) -> Iterator[Ledger]:
    """A transaction that saves what is done to the ledger."""
    database.migrate(COMPONENT, MIGRATIONS)
    if not database.query("SELECT 1 FROM stream_topics WHERE topic = ?", [topic]):
        keep = (
            "ON DUPLICATE KEY UPDATE topic = topic"
            if database.dialect == "mysql"
            else "ON CONFLICT DO NOTHING"
        )
        database.execute(f"INSERT INTO stream_topics (topic, ledger) VALUES (?, ?) {keep}", [topic, "{}"])
    with database.transaction():
        ledger = _read(database, topic, database.for_update) or Ledger()
        yield ledger
        database.execute(
            "UPDATE stream_topics SET ledger = ? WHERE topic = ?", [json.dumps(asdict(ledger)), topic]
        )
