"""What an alert sends: which posts are news to it, and each event's JSON, as in docs/alerts.md."""

import hashlib
import json
import secrets
import time
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from shardcrawl.pipelines.alerts import tables
from shardcrawl.pipelines.alerts.tables import Alert
from shardcrawl.pipelines.clean import clean_text, split_authors
from shardcrawl.pipelines.moments import iso
from shardcrawl.pipelines.store import Database, Row
from shardcrawl.pipelines.trends.values import post_time

VERSION = 1
_LONGEST_TEXT = 2000  # Characters in one field of a site's event.


class Event(NamedTuple):
    place: int | str  # The post's id, or the key in the outbox. It orders an alert's events.
    fields: dict[str, Any]


def is_news(row: Row, alert: Alert, max_age: timedelta) -> bool:
    """False for a post from a site's archive, an old one, or an undated one that was loaded from a file."""
    moment = post_time(row)
    if moment is None or row.is_archive or (row.source == "file" and not row.published_at):
        return False
    # A loaded row keeps the crawl time of its file, which may itself be long ago.
    return max(row.crawled_at, alert.added_at) - moment <= max_age


def match_event(alert: Alert, first: Row, current: Row) -> Event:
    """For the post with these first and current rows. An edit leaves the event's id as it is."""
    post = {
        "post_id": current.post_id,
        "title": current.title,
        "author": current.author,
        "authors": split_authors(current.author),
        "url": current.url,
        "host": current.host,
        "published_at": iso(current.published_at) if current.published_at else None,
        "crawled_at": iso(current.crawled_at),
    }
    message = "\n".join(filter(None, (current.title, current.author, current.url)))
    # After a failover or a restore, a post that is fetched again may get another id, and its id another post.
    unique = f"{first.splitmd5} {first.md5} {first.sha1} {first.variant} {first.url}"
    return Event(first.id, _fields(alert, unique, {"type": "match", "message": message, "post": post}))


def site_changed(
    database: Database, *, site: str, broken: bool, state: str, cause: str = "", next_step: str = ""
) -> None:
    """Queue an event for each alert on sites. Call it in the transaction that stores the site's health."""
    if not tables.exist(database):
        return
    facts = {"site": site, "state": state, "cause": cause, "next_step": next_step}
    facts = {name: clean_text(text)[:_LONGEST_TEXT] for name, text in facts.items()}
    if broken:
        lines = [f"{facts['site']}: {facts['state']}", facts["cause"], facts["next_step"]]
    else:
        lines = [f"{facts['site']} works again."]
    event = {
        "type": "site_broke" if broken else "site_recovered",
        "message": "\n".join(filter(None, lines)),
        "site": facts | {"changed_at": iso(datetime.now(UTC))},
    }
    database.execute(
        "INSERT INTO alert_outbox (token, place, event) SELECT token, ?, ? FROM alert_rules "
        "WHERE search IS NULL",
        [f"{time.time_ns():020d}-{secrets.token_hex(8)}", json.dumps(event, ensure_ascii=False)],
    )


def site_events(database: Database, alert: Alert, limit: int) -> list[Event]:
    rows = database.query(
        "SELECT place, event FROM alert_outbox WHERE token = ? ORDER BY place LIMIT ?", [alert.token, limit]
    )
    return [Event(place, _fields(alert, place, json.loads(event))) for place, event in rows]


def trial_event(alert: Alert) -> Event:
    event = {"type": "test", "message": "This is a test. The alert works."}
    return Event("", _fields(alert, secrets.token_hex(16), event))


def _fields(alert: Alert, unique: str, event: dict[str, Any]) -> dict[str, Any]:
    event_id = hashlib.sha256(f"{alert.token} {unique}".encode()).hexdigest()[:32]
    return {"version": VERSION, "id": event_id, "alert": alert.name, **event}
