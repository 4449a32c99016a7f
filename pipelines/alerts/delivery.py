"""Delivers each alert's events in order and at least once, from any number of processes.

A process leases an alert by moving its `due_ms` ahead, sends on a thread of that alert's own, and only then
records what was taken. After a kill the lease runs out, and the same events go again with the same ids.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from queue import Empty, SimpleQueue
from typing import Any

from shardcrawl.pipelines.alerts import events, tables, targets
from shardcrawl.pipelines.alerts.events import Event
from shardcrawl.pipelines.alerts.tables import Alert
from shardcrawl.pipelines.config import Config, hide_passwords
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.following import read_with_head
from shardcrawl.pipelines.search.matching import matches
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.store import Position, Row, Store

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_ROWS_A_PAGE = 1000
_EVENTS_A_TURN = 100
_TURN_SECONDS = 5  # A turn starts no send after this, so that it ends within its lease.
_LEASE_MARGIN_SECONDS = 15
_FIRST_PAUSE_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 900
_LAST_PASS_SECONDS = 30

Page = tuple[list[tuple[Row, Row]], int]  # New posts, as their first and current rows; the last id read.


@dataclass
class _Turn:
    """One alert's sends under one lease."""

    alert: Alert
    lease_ms: int
    events: list[Event]
    read_to: int  # The row id that the alert has reached once all these are taken.
    head: Position  # It covers the rows that were read.
    taken: int = 0
    error: str = ""


class Courier:
    """Use it from one thread. Only that thread touches the store."""

    def __init__(self, store: Store, config: Config, clock: Callable[[], float] = time.time) -> None:
        self._store, self._config, self._clock = store, config, clock
        self._max_age = timedelta(hours=min(config.number("ALERT_MAX_AGE_HOURS"), 10**7))
        self._lease_seconds = _TURN_SECONDS + config.number("ALERT_TIMEOUT") + _LEASE_MARGIN_SECONDS
        self._sending: set[str] = set()
        self._ended: SimpleQueue[_Turn] = SimpleQueue()

    def step(self) -> bool:
        """Start a turn for each alert that has events. False once nothing is due or under way."""
        due = list(filter(self._is_due, tables.saved(self._store)))
        # Most alerts stand at the same row, and can share one read.
        starts = {alert.last_id for alert in due if alert.search is not None}
        pages, head = read_with_head(self._store, lambda: {start: self._page(start) for start in starts})
        passed = []
        for alert in due:
            if alert.search is None:
                found, read_to = (
                    events.site_events(self._store.database, alert, _EVENTS_A_TURN),
                    alert.last_id,
                )
            else:
                posts, read_to = pages[alert.last_id]
                found = self._matches(alert, posts)
            if found:
                self._start(alert, found, read_to, head)
            elif read_to > alert.last_id:
                passed.append((read_to, alert.token, alert.last_id))
        if passed:
            with self._store.database.transaction():
                if self._store.holds(head):  # After a failover, the ids that were read may be other rows'.
                    self._store.database.executemany(
                        "UPDATE alert_rules SET last_id = ? WHERE token = ? AND last_id = ?", passed
                    )
        more_to_read = any(read_to - last_id >= _ROWS_A_PAGE for read_to, _, last_id in passed)
        is_busy = more_to_read or bool(self._sending)
        self._record_ended(wait=not more_to_read)
        return is_busy

    def _is_due(self, alert: Alert) -> bool:
        wait = alert.due_ms / 1000 - self._clock()
        clock_went_back = wait > _LONGEST_PAUSE_SECONDS + self._lease_seconds
        return alert.token not in self._sending and (wait <= 0 or clock_went_back)

    def _page(self, after_id: int) -> Page:
        rows = self._store.rows(after_id, _ROWS_A_PAGE)
        firsts = [row for row in rows if row.id == row.post_id and not row.is_archive]
        current = {row.id: row for row in firsts if row.is_current}
        current |= self._store.current([row.id for row in firsts if row.id not in current])
        posts = [(row, current[row.id]) for row in firsts if row.id in current and current[row.id].is_current]
        return posts, rows[-1].id if rows else after_id

    def _matches(self, alert: Alert, posts: list[tuple[Row, Row]]) -> list[Event]:
        fields: dict[str, Any] = alert.search or {}
        query = Query.from_text(**fields)
        return [
            events.match_event(alert, first, current)
            for first, current in posts
            if events.is_news(current, alert, self._max_age) and matches(query, current)
        ]

    def _start(self, alert: Alert, found: list[Event], read_to: int, head: Position) -> None:
        lease_ms = self._ms_from_now(self._lease_seconds)
        if self._store.database.execute(
            "UPDATE alert_rules SET due_ms = ? WHERE token = ? AND due_ms = ? AND last_id = ?",
            [lease_ms, alert.token, alert.due_ms, alert.last_id],
        ):
            self._sending.add(alert.token)
            turn = _Turn(alert, lease_ms, found, read_to, head)
            threading.Thread(target=self._send, args=[turn], name="alert", daemon=True).start()

    def _send(self, turn: _Turn) -> None:
        deadline = time.monotonic() + _TURN_SECONDS
        try:
            for event in turn.events:
                targets.send(self._config, turn.alert, event.fields)
                turn.taken += 1
                if time.monotonic() > deadline:
                    break
        except ShardcrawlError as error:
            turn.error = str(error)
        except Exception as error:  # apprise has a hundred plugins. Their words may hold the target.
            turn.error = f"Sending failed with {type(error).__name__}."
        self._ended.put(turn)

    def _record_ended(self, wait: bool) -> None:
        with suppress(Empty):
            while self._sending:
                turn = self._ended.get(wait, _POLL_SECONDS)
                self._sending.remove(turn.alert.token)
                self._record(turn)
                wait = False

    def _record(self, turn: _Turn) -> None:
        alert, database = turn.alert, self._store.database
        last_id = turn.read_to
        if alert.search is not None and turn.taken < len(turn.events):
            last_id = int(turn.events[turn.taken].place) - 1
        failures, pause = 0, 0
        if turn.error:
            failures = 1 if turn.taken else alert.failures + 1
            pause = min(_FIRST_PAUSE_SECONDS * 2 ** (failures - 1), _LONGEST_PAUSE_SECONDS)
            if turn.error != alert.error:
                logger.warning(
                    "The alert %r was not delivered, and will be tried again. %s", alert.name, turn.error
                )
        with database.transaction():
            if not self._store.holds(turn.head):
                last_id = alert.last_id
            database.execute(
                "UPDATE alert_rules SET last_id = ?, due_ms = ?, failures = ?, error = ? "
                "WHERE token = ? AND due_ms = ?",
                [last_id, self._ms_from_now(pause), failures, turn.error[:255], alert.token, turn.lease_ms],
            )
            if alert.search is None:
                database.executemany(
                    "DELETE FROM alert_outbox WHERE token = ? AND place = ?",
                    [(alert.token, event.place) for event in turn.events[: turn.taken]],
                )

    def _ms_from_now(self, seconds: float) -> int:
        return int((self._clock() + seconds) * 1000)


@contextmanager
def delivering(config: Config) -> Iterator[None]:
    """Deliver alerts in the background, and at the end what is still due, for up to half a minute.

    It has its own connection, never makes a store, and logs a failure rather than raise it.
    """
    ending = threading.Event()
    thread = threading.Thread(target=_deliver, args=[config, ending], name="alerts", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ending.set()
        thread.join(_LAST_PASS_SECONDS)


def _deliver(config: Config, ending: threading.Event) -> None:
    logged = ""
    while True:
        is_last = ending.is_set()
        try:
            _follow(config, ending)
            return
        except Exception as error:  # Even a bug must be told, and must not end delivery for good.
            known = isinstance(error, ShardcrawlError)
            if str(error) != logged:
                logged = str(error)
                logger.warning("Alerts wait: %s", hide_passwords(logged), exc_info=not known)
        if is_last:
            return
        ending.wait(_POLL_SECONDS)


def _follow(config: Config, ending: threading.Event) -> None:
    with Store(config, read_only=True) as store:
        while not tables.exist(store.database):
            if ending.wait(_POLL_SECONDS) and not tables.exist(store.database):
                return
    with Store(config, read_only=False) as store:
        courier = Courier(store, config)
        while not ending.is_set():
            if not courier.step():
                ending.wait(_POLL_SECONDS)
        deadline = time.monotonic() + _LAST_PASS_SECONDS
        while courier.step() and time.monotonic() < deadline:
            pass
