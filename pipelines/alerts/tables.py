"""The saved alerts, in the store's database.

alert_rules   One row an alert: what it watches, where it goes, and how far its delivery has come.
alert_outbox  The changes of a site's health that an alert has yet to deliver.

A search needs no outbox. Its alert remembers the last row that it has dealt with, and reads on from there.
So a dead webhook piles nothing up, and no copy of a post's text outlives an erase.
"""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.hosts import origin_of
from shardcrawl.pipelines.moments import iso
from shardcrawl.pipelines.store import Database, Store
from shardcrawl.pipelines.store.database import Migration, from_sql_time

COMPONENT = "alerts"
SEARCH_FIELDS = ("q", "author", "host", "term", "title")  # The arguments of `Query.from_text` that are kept.


class AlertError(ConfigError):
    """An alert cannot be added or found."""


@dataclass(frozen=True)
class Alert:
    name: str
    token: str  # Random, so that an alert that is added again under an old name is a new one.
    search: dict[str, str] | None  # None for an alert on the health of sites.
    target: str = field(repr=False)
    trusted: bool  # It was given at the command line, so its target may be a private address.
    added_at: datetime
    last_id: int  # The rows up to this one are dealt with.
    due_ms: int  # Unix time before which it is left alone: a node is sending, or its target has failed.
    failures: int  # Failed sends in a row.
    error: str  # The cause of the last of them.

    @property
    def is_webhook(self) -> bool:
        return is_webhook(self.target)

    @property
    def shown_target(self) -> str:
        """A webhook's path is often its secret, and any part of an apprise URL can be."""
        return f"{origin_of(self.target)}/…" if self.is_webhook else f"{self.target.partition(':')[0]}://…"

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "search": self.search,
            "target": self.shown_target,
            "added_at": iso(self.added_at),
            "failures": self.failures,
            "error": self.error,
        }


def is_webhook(target: str) -> bool:
    return target.lower().startswith(("http://", "https://"))


def _first_tables(database: Database) -> None:
    database.execute(
        "CREATE TABLE IF NOT EXISTS alert_rules (name VARCHAR(100) NOT NULL PRIMARY KEY, "
        "token CHAR(32) NOT NULL, search TEXT, target TEXT NOT NULL, trusted TINYINT NOT NULL, "
        "added_at VARCHAR(32) NOT NULL, last_id BIGINT NOT NULL, due_ms BIGINT NOT NULL DEFAULT 0, "
        f"failures INT NOT NULL DEFAULT 0, error VARCHAR(255) NOT NULL DEFAULT '') {database.table_options}"
    )
    database.execute(
        "CREATE TABLE IF NOT EXISTS alert_outbox (token CHAR(32) NOT NULL, place VARCHAR(64) NOT NULL, "
        f"event TEXT NOT NULL, PRIMARY KEY (token, place)) {database.table_options}"
    )


MIGRATIONS: list[Migration] = [_first_tables]


def exist(database: Database) -> bool:
    """The tables are made with the first alert."""
    return database.format_version(COMPONENT, len(MIGRATIONS)) > 0


def saved(store: Store) -> list[Alert]:
    """All alerts, by name. It works on a read-only store."""
    if not exist(store.database):
        return []
    rows = store.database.query(
        "SELECT name, token, search, target, trusted, added_at, last_id, due_ms, failures, error "
        "FROM alert_rules ORDER BY name"
    )
    return [
        Alert(name, token, search and json.loads(search), target, bool(trusted), from_sql_time(added), *rest)
        for name, token, search, target, trusted, added, *rest in rows
    ]
