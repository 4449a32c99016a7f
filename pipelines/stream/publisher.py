"""Sends new rows and the change log to Kafka, at least once. Crawls never wait for it.

KAFKA_TOPIC gets each row, and never a null value, which its consumers do not expect. The topic of posts
gets each post's current values whenever they change, and a tombstone when it is hidden or erased.
"""

import logging
import secrets
import threading
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from shardcrawl.pipelines import kafka_ledger
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.following import read_with_head
from shardcrawl.pipelines.kafka_ledger import Ledger
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store import Change, Position, Row, Store
from shardcrawl.pipelines.store.database import chunks
from shardcrawl.pipelines.stream.messages import encode
from shardcrawl.pipelines.stream.topic import Layout, Topic

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_BATCH_ROWS = 10_000
_BATCH_BYTES = 32 * 2**20
_PAGE = 500  # Rows or changes that are read and encoded together.

Message = tuple[int, bytes | None]  # A key, and a value or a tombstone.


class _Batch(NamedTuple):
    messages: list[Message]
    last_id: int
    last_change: int


class Publisher:
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._outage_seconds = config.number("OUTAGE_SECONDS")
        self._rows = _RowSender(store, Topic(config))
        suffix = config.text("KAFKA_POSTS_SUFFIX")
        self._senders = [self._rows]
        if suffix:
            self._senders.append(_PostSender(store, Topic(config, suffix, compacted=True)))

    def run(self, *, once: bool = False, stop: threading.Event | None = None) -> int:
        """Publish until `stop` is set or, with `once`, all that is stored by now. Returns the rows sent.

        A broker that is away at the start is an error. Later outages are waited out.
        """
        stop = stop or threading.Event()
        self._rows.topic.layout()
        goal, sent_before = self._store.head(), self._rows.rows_sent
        while not stop.is_set():
            moved = [wait_out(sender.step, self._outage_seconds, stop.wait) for sender in self._senders]
            reached = all(sender.has_reached(goal) for sender in self._senders)
            if once and (reached or not any(moved)):
                break
            if not any(moved):
                stop.wait(_POLL_SECONDS)
        return self._rows.rows_sent - sent_before

    def step(self) -> tuple[int, int]:
        """Send one batch to each topic. Returns KAFKA_TOPIC's new rows, and the id up to which it has all."""
        sent_before = self._rows.rows_sent
        for sender in self._senders:
            sender.step()
        return self._rows.rows_sent - sent_before, self._rows.ledger.published


class _RowSender:
    """Keeps one topic level with the store, with each row under its own id."""

    def __init__(self, store: Store, topic: Topic) -> None:
        self.topic = topic
        self.ledger = Ledger()  # As last seen.
        self.rows_sent = 0
        self._store = store
        self._run = ""  # Empty at the start, and after a batch that Kafka may have only a part of.
        self._claim = 0
        self._head = Position("", 0)  # It covers all that this run has read.

    def has_reached(self, head: Position) -> bool:
        return self.ledger.published >= head.id and self.ledger.last_change >= head.change

    def step(self) -> bool:
        """Send one batch of rows and changes. False if there was nothing to send."""
        store, layout = self._store, self.topic.layout()
        self.ledger = kafka_ledger.read(store, self.topic.name) or Ledger()
        is_same = self.ledger.topic_id == layout.topic_id and self._is_on_course(self.ledger)
        if is_same and self.has_reached(store.head()):
            return False
        start = self._begin(layout)
        batch, head = read_with_head(store, partial(self._read, start))
        # The claim comes after the reading, so a failover that keeps it also keeps what the messages show.
        with kafka_ledger.locked(store.database, self.topic.name) as ledger:
            if not (self._is_on_course(ledger) and store.holds(head)):
                return True
            ledger.claim(self._run, batch.last_id, head)
        run, self._run, self._claim, self._head = self._run, "", batch.last_id, head
        self.topic.send(layout, batch.messages)
        offsets = self._sent(layout)
        self._run = run
        self.rows_sent += batch.last_id - start.published
        with kafka_ledger.locked(store.database, self.topic.name) as ledger:
            if self._is_on_course(ledger):
                ledger.published = max(ledger.published, batch.last_id)
                ledger.last_change = max(ledger.last_change, batch.last_change)
                ledger.offsets = offsets or ledger.offsets
        self.ledger = ledger
        return True

    def _is_on_course(self, ledger: Ledger) -> bool:
        """False without a run, and once a failover or a restore has taken away some of what the run knew."""
        return ledger.claims.get(self._run) == self._claim and self._store.holds(self._head)

    def _begin(self, layout: Layout) -> Ledger:
        """The ledger to go on from. Starts a new run if one is needed."""
        with kafka_ledger.locked(self._store.database, self.topic.name) as ledger:
            head = self._store.head()
            reason = ""
            if not ledger.fits(self._store):
                reason = "The store was restored or replaced."
            elif ledger.topic_id != layout.topic_id:
                reason = f"The topic {self.topic.name} is a new one."
            if reason:
                if ledger.claims:
                    logger.warning("%s Publishing from the first item.", reason)
                vars(ledger).update(vars(Ledger(layout.topic_id, last_change=head.change)))
            if self._is_on_course(ledger):
                self._head = head
                return ledger
            if self._run and not reason:
                logger.warning("The store went back. Publishing again from id %d.", ledger.published + 1)
            self._run, run = "", secrets.token_hex(8)
            ledger.claim(run, 0, head)
        self._start_run(ledger, layout)
        self._run, self._claim, self._head = run, 0, head
        return ledger

    def _read(self, start: Ledger) -> _Batch:
        store = self._store
        messages: list[Message] = []
        last_id, size = start.published, 0
        for rows in chunks(store.scan(last_id, before_id=last_id + _BATCH_ROWS + 1), _PAGE):
            page = list(self._messages(rows))
            messages += page
            last_id = rows[-1].id
            size += sum(len(data) for _, data in page if data)
            if size > _BATCH_BYTES:
                break
        if size <= _BATCH_BYTES:  # Do not wait for rows that someone has deleted in SQL.
            last_id = max(last_id, min(self._head.id, start.published + _BATCH_ROWS))
        changes = store.changes(start.last_change, _PAGE)
        # A row that is not sent yet will be read as it is after the change.
        changed = {change.row_id for change in changes if change.row_id <= last_id and self._resends(change)}
        messages += self._messages(store.get(sorted(changed)))
        return _Batch(messages, last_id, start.last_change + len(changes))

    def _resends(self, change: Change) -> bool:
        """An erased row goes again, blank, to replace the copies that consumers keep."""
        return change.kind == "erase"

    def _messages(self, rows: list[Row]) -> Iterator[Message]:
        identity = self._store.identity
        return ((row.id, encode(row, identity, self._run)) for row in rows)

    def _start_run(self, ledger: Ledger, layout: Layout) -> None:
        """Nothing here: an id that the store has lost is soon another row's, whose message replaces it."""

    def _sent(self, layout: Layout) -> dict[str, int]:
        """Kafka has confirmed a batch. Returns the ledger's new `offsets`, if any."""
        return {}


class _PostSender(_RowSender):
    """The same, with each post's current row under the post's id.

    Messages past the ledger's offsets may show what the store has since lost. A new run reads their keys,
    and sends each again as the store has it now.
    """

    def __init__(self, store: Store, topic: Topic) -> None:
        super().__init__(store, topic)
        self._doubtful: list[int] = []

    def has_reached(self, head: Position) -> bool:
        return not self._doubtful and super().has_reached(head)

    def _start_run(self, ledger: Ledger, layout: Layout) -> None:
        self._doubtful = sorted(self.topic.keys(layout, ledger.offsets))

    def _read(self, start: Ledger) -> _Batch:
        batch = super()._read(start)
        batch.messages.extend(self._posts(self._doubtful[-_BATCH_ROWS:], {}))
        return batch

    def _sent(self, layout: Layout) -> dict[str, int]:
        del self._doubtful[-_BATCH_ROWS:]
        return {} if self._doubtful else self.topic.offsets(layout, end=True)

    def _resends(self, change: Change) -> bool:
        return True

    def _messages(self, rows: list[Row]) -> Iterator[Message]:
        post_ids = sorted({row.post_id for row in rows})
        return self._posts(post_ids, {row.post_id: row for row in rows if row.is_current})

    def _posts(self, post_ids: list[int], known: dict[int, Row]) -> Iterator[Message]:
        posts = known | self._store.current([post_id for post_id in post_ids if post_id not in known])
        identity, urls = self._store.identity, self._store.urls(post_ids, list(posts.values()))
        for post_id in post_ids:
            row = posts.get(post_id)
            if row and row.is_current:
                yield post_id, encode(row, identity, self._run, urls.get(post_id, []))
            else:
                yield post_id, None
