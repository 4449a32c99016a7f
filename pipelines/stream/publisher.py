"""Sends the change feed to Kafka, each row at least once. Crawls never wait for it."""

import logging
import secrets
import threading
from collections.abc import Iterator

from shardcrawl.pipelines import kafka_ledger
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.kafka_ledger import Ledger
from shardcrawl.pipelines.outage import wait_out
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.stream.messages import encode
from shardcrawl.pipelines.stream.topic import Layout, Topic

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_BATCH_ROWS = 10_000
_BATCH_BYTES = 32 * 2**20


class Publisher:
    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._topic = Topic(config)
        self._outage_seconds = config.number("OUTAGE_SECONDS")
        self._run = ""
        self._claim = 0

    def run(self, *, once: bool = False, stop: threading.Event | None = None) -> int:
        """Publish until `stop` is set or, with `once`, all that is stored by now. Returns the rows sent.

        A broker that is away at the start is an error. Later outages are waited out.
        """
        stop = stop or threading.Event()
        self._topic.layout()
        goal, total = self._store.last_id(), 0
        while not stop.is_set():
            sent, published = wait_out(self.step, self._outage_seconds, stop.wait)
            total += sent
            if once and (published >= goal or not sent):
                break
            if not sent:
                stop.wait(_POLL_SECONDS)
        return total

    def step(self) -> tuple[int, int]:
        """Send one batch. Returns its size, and the id up to which all is published."""
        store, layout = self._store, self._topic.layout()
        seen = kafka_ledger.read(store, self._topic.name)
        if seen and seen.topic_id == layout.topic_id and seen.published >= store.last_id():
            return 0, seen.published
        first, last = self._claim_batch(layout)
        sent = first - 1

        def messages() -> Iterator[tuple[int, bytes]]:
            nonlocal sent
            identity, size = store.identity, 0
            for row in store.scan(first - 1, before_id=last + 1):
                data = encode(row, identity, self._run)
                yield row.id, data
                sent, size = row.id, size + len(data)
                if size > _BATCH_BYTES:
                    return

        self._topic.send(layout, messages())
        with kafka_ledger.locked(store.database, self._topic.name) as ledger:
            if self._holds_claim(ledger):
                ledger.published = max(ledger.published, sent)
        return sent - first + 1, ledger.published

    def _claim_batch(self, layout: Layout) -> tuple[int, int]:
        """The first and last id to send."""
        with kafka_ledger.locked(self._store.database, self._topic.name) as ledger:
            reason = ""
            if not ledger.fits(self._store):
                reason = "The store was restored or replaced."
            elif ledger.topic_id != layout.topic_id:
                reason = f"The topic {self._topic.name} is a new one."
            if reason:
                if ledger.claims:
                    logger.warning("%s Publishing from the first item.", reason)
                vars(ledger).update(vars(Ledger(layout.topic_id)))
            if not self._holds_claim(ledger):
                if self._claim and not reason:
                    logger.warning("The store went back. Publishing again from id %d.", ledger.published + 1)
                self._run, self._claim = secrets.token_hex(8), 0
            last = min(self._store.last_id(), ledger.published + _BATCH_ROWS)
            claim = max(last, self._claim)
            ledger.claim(self._run, self._store.position(claim))
            # If the commit's answer is lost, the claim may differ from ours. That only starts a new run.
        self._claim = claim
        return ledger.published + 1, last

    def _holds_claim(self, ledger: Ledger) -> bool:
        return ledger.claims.get(self._run) == self._claim
