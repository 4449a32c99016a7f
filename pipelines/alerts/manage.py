"""Adding, removing and testing alerts, for the command and the web app alike."""

import json
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from shardcrawl.pipelines.alerts import events, tables, targets
from shardcrawl.pipelines.alerts.tables import SEARCH_FIELDS, Alert, AlertError, saved
from shardcrawl.pipelines.clean import clean_text
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.store.database import to_sql_time

_LONGEST_NAME = 100


def add(
    store: Store,
    config: Config,
    name: str,
    target: str,
    search: Mapping[str, Any] | None,
    *,
    trusted: bool = False,
) -> Alert:
    """Save an alert on the posts stored from now on, or with no `search`, on the health of sites.

    Of `search`, the `SEARCH_FIELDS` are kept. Only a `trusted` target may be a private address. Raises
    `AlertError` or `QueryError`.
    """
    name, target = clean_text(name), target.strip()
    if not 0 < len(name) <= _LONGEST_NAME:
        raise AlertError(f"An alert needs a name of 1 to {_LONGEST_NAME} characters.")
    search_json = None if search is None else _search_json(search)
    targets.check(config, target, trusted=trusted)
    database, token = store.database, secrets.token_hex(16)
    database.migrate(tables.COMPONENT, tables.MIGRATIONS)
    with database.exclusive("alerts"):
        if database.query("SELECT 1 FROM alert_rules WHERE name = ?", [name]):
            raise AlertError(f"There is an alert named {name!r}. Remove it first, or take another name.")
        database.execute(
            "INSERT INTO alert_rules (name, token, search, target, trusted, added_at, last_id) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            [name, token, search_json, target, int(trusted), to_sql_time(datetime.now(UTC)), store.last_id()],
        )
    return named(store, name)


def named(store: Store, name: str) -> Alert:
    name = clean_text(name)
    for alert in saved(store):
        if alert.name == name:
            return alert
    raise AlertError(f"There is no alert named {name[:_LONGEST_NAME]!r}. See: shardcrawl alerts list")


def remove(store: Store, name: str) -> None:
    """Remove an alert, with all that it has yet to deliver."""
    token = named(store, name).token
    with store.database.transaction():
        store.database.execute("DELETE FROM alert_rules WHERE token = ?", [token])
        store.database.execute("DELETE FROM alert_outbox WHERE token = ?", [token])


def send_test(store: Store, config: Config, name: str) -> None:
    """Send a test event now. Raises a `ShardcrawlError` that says why, if the target does not take it."""
    alert = named(store, name)
    targets.send(config, alert, events.trial_event(alert).fields)


def _search_json(search: Mapping[str, Any]) -> str:
    fields: dict[str, Any] = {name: clean_text(search.get(name) or "") for name in SEARCH_FIELDS}
    query = Query.from_text(**fields)
    if query.words and not query.clauses:
        raise AlertError(f"{query.words!r} holds no word, so it would never match. Give a word.")
    return json.dumps({name: text for name, text in fields.items() if text}, ensure_ascii=False)
