"""Sends new rows and the change log to Kafka, at least once. Crawls never wait for it.

KAFKA_TOPIC gets each row, and never a null value, which its consumers do not expect. The topic of posts
gets each post's current values whenever they change, and a tombstone when it is hidden or erased.
"""

import logging
import secrets
import threading
from collections.abc import Iterator

from shardcrawl.pipelines import kafka_ledger
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.kafka_ledger import Ledger
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store import Change, Row, Store
from shardcrawl.pipelines.store.database import chunks
from shardcrawl.pipelines.stream.messages import encode
from shardcrawl.pipelines.stream.topic import Layout, Topic

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_BATCH_ROWS = 10_000
_BATCH_BYTES = 32 * 2**20
_PAGE = 500  # Rows or changes that are read and encoded together.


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
            ledgers = [sender.ledger for sender in self._senders]
            reached = all(each.published >= goal.id and each.last_change >= goal.change for each in ledgers)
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
        self._run = ""
        self._claim = 0

    def step(self) -> bool:
        """Send one batch of rows, and one of changes. False if there was nothing to send."""
        store, layout = self._store, self.topic.layout()
        self.ledger, head = kafka_ledger.read(store, self.topic.name) or Ledger(), store.head()
        is_level = self.ledger.published >= head.id and self.ledger.last_change >= head.change
        if is_level and self.ledger.topic_id == layout.topic_id:
            return False
        start, last_id = self._claim_batch(layout)
        messages, sent = self._new_rows(start.published, last_id)
        changes = store.changes(start.last_change, _PAGE)
        # A row that is not sent yet will be read as it is after the change.
        changed = {change.row_id for change in changes if change.row_id <= sent and self._resends(change)}
        messages += self._messages(store.get(sorted(changed)))
        self.topic.send(layout, messages)
        with kafka_ledger.locked(store.database, self.topic.name) as self.ledger:
            if self._holds_claim(self.ledger):
                self.ledger.published = max(self.ledger.published, sent)
                self.ledger.last_change = max(self.ledger.last_change, start.last_change + len(changes))
        self.rows_sent += sent - start.published
        return sent > start.published or bool(changes)

    def _resends(self, change: Change) -> bool:
        """An erased row goes again, blank, to replace the copies that consumers keep."""
        return change.kind == "erase"

    def _messages(self, rows: list[Row]) -> Iterator[tuple[int, bytes | None]]:
        identity = self._store.identity
        return ((row.id, encode(row, identity, self._run)) for row in rows)

    def _new_rows(self, after_id: int, last_id: int) -> tuple[list[tuple[int, bytes | None]], int]:
        """The messages of one batch, and the id that they reach."""
        messages: list[tuple[int, bytes | None]] = []
        size = 0
        for rows in chunks(self._store.scan(after_id, before_id=last_id + 1), _PAGE):
            page = list(self._messages(rows))
            messages += page
            size += sum(len(data) for _, data in page if data)
            if size > _BATCH_BYTES:
                return messages, rows[-1].id
        return messages, last_id

    def _claim_batch(self, layout: Layout) -> tuple[Ledger, int]:
        """The ledger to go on from, and the last id to send."""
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
            if not self._holds_claim(ledger):
                if self._claim and not reason:
                    logger.warning("The store went back. Publishing again from id %d.", ledger.published + 1)
                self._run, self._claim = secrets.token_hex(8), 0
            last_id = min(head.id, ledger.published + _BATCH_ROWS)
            claim = max(last_id, self._claim)
            ledger.claim(self._run, claim, head)
            # If the commit's answer is lost, the claim may differ from ours. That only starts a new run.
        self._claim = claim
        return ledger, last_id

    def _holds_claim(self, ledger: Ledger) -> bool:
        return ledger.claims.get(self._run) == self._claim


class _PostSender(_RowSender):
    """The same, with each post's current row under the post's id."""

    def _resends(self, change: Change) -> bool:
        return True

    def _messages(self, rows: list[Row]) -> Iterator[tuple[int, bytes | None]]:
        post_ids = sorted({row.post_id for row in rows})
        posts = {row.post_id: row for row in rows if row.is_current}
        posts |= self._store.current([post_id for post_id in post_ids if post_id not in posts])
        identity, urls = self._store.identity, self._store.urls(post_ids)
        for post_id in post_ids:
            row = posts.get(post_id)
            if row and row.is_current:
                yield post_id, encode(row, identity, self._run, urls.get(post_id, []))
            else:
                yield post_id, None
