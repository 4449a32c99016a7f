"""Kafka and Spark in a round. The publisher, the broker and the Spark job are each killed at least once.

Some kills come during the crawl. A JVM takes longer to start than the crawl lasts, so the others come after
it, while posts of our own are edited, hidden and erased. All those are erased before the round's own checks.
"""

import signal
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from functools import partial
from random import Random

from shardcrawl.pipelines import kafka_ledger, trends
from shardcrawl.pipelines.errors import UnavailableError
from shardcrawl.pipelines.store import open_store
from shardcrawl.pipelines.trends import state
from tests.chaos.processes import Process
from tests.support.kafka import SMALL_JVM, SMALL_SPARK, KafkaServer, topics_differ
from tests.support.servers import wait_until
from tests.support.trends import churn, counted, erase, group_by

_PATIENCE_S = 900
_LOOK_S = 0.2


@contextmanager
def streaming(round, settings, folder):
    """Goes around the crawl. `settings` are those of the round's processes."""
    with KafkaServer(*SMALL_JVM) as broker:
        stream = _Stream(round, broker, settings, folder)
        try:
            stream.begin()
            yield
            stream.finish()
        finally:
            stream.end()


class _Stream:
    def __init__(self, round, broker, settings, folder):
        self._round, self._folder = round, folder
        self._random = random = Random(round.plan.seed)
        self._broker = broker
        self._own = SMALL_SPARK | {
            "KAFKA_SERVERS": self._broker.address,
            "KAFKA_TOPIC": f"round-{uuid.uuid4().hex}",
            "KAFKA_PARTITIONS": random.randint(1, 3),
            "SPARK_BATCH_SIZE": random.choice((40, 100_000)),
            "SPARK_LEASE_SECONDS": _PATIENCE_S,  # So that `serve` does not count for a job that was killed.
        }
        self._settings = settings | self._own
        self._processes = {"publish": [], "count": []}
        self._signs = set()
        self._at_work = set()
        self._stop = threading.Event()
        self._keeper = threading.Thread(target=self._keep_running, daemon=True)
        slow = random.sample(["broker", "count"], 2)
        during = random.randint(0, 2)
        self._early, self._late = (["publish", *some] for some in (slow[:during], slow[during:]))
        self._strikes = []
        self._broker_is_down = False

    def begin(self):
        self._keeper.start()
        self._wait(lambda: all(map(self._is_at_work, self._processes)), "the publisher and the job to start")
        for victim in self._early:
            at = self._random.uniform(0.1, 0.9)
            self._strike(victim, lambda at=at: self._round.wait(lambda: self._round.blog.progress >= at))

    def finish(self):
        random, config = self._random, self._config()
        self._wait(self._is_calm, "the kills during the crawl")
        with open_store(config) as store:
            first_id = store.last_id() + 1
            for victim in self._late:
                self._strike(victim, partial(time.sleep, random.uniform(1, 8)))
            for step in range(random.randint(40, 60)):
                churn(store, random.random(), steps=random.randint(1, 6))
                if step % 15 == 14 and (rows := store.rows(first_id - 1, show="current")):
                    erase(store, config, ids=[random.choice(rows).id])
                time.sleep(_LOOK_S)
            self._wait(self._is_calm, "the kills after the crawl")
            self._check(store, config)
            erase(store, config, ids=range(first_id, store.last_id() + 1))
            self._check(store, config)

    def end(self):
        self._stop.set()
        for thread in (self._keeper, *self._strikes):
            if thread.is_alive():
                thread.join()
        for process in self._processes["publish"] + self._processes["count"]:
            process.send(signal.SIGTERM)
            wait_until(lambda process=process: process.code is not None, _PATIENCE_S, process.name)
            if "Traceback" in process.log:
                self._round.problems.append(f"{process.name} logged a traceback")

    def _check(self, store, config):
        def is_level():
            lag = trends.lag(store, config)
            return lag.counter == "spark" and not lag.behind and lag.unpublished == 0

        self._wait(is_level, "Spark and the publisher to catch up")
        day = trends.Window.parse("3d")
        for window, hours in ((None, ()), (day, (day.start, day.end))):
            found, true = counted(store, window), group_by(store, *hours)
            for by in trends.KINDS:
                if wrong := found[by].items() ^ true[by].items():
                    self._round.problems.append(
                        f"Spark's counts by {by} in {'3d' if window else 'all time'}: {sorted(wrong)[:9]}"
                    )
        # The ledger cannot tell when the publisher has mended the topic of posts.
        with suppress(TimeoutError):
            wait_until(lambda: not topics_differ(store, config), 60, step=1)
        self._round.problems += topics_differ(store, config)

    # Kills.

    def _strike(self, victim, wait):
        name = {"publish": "kill-publisher", "broker": "kill-broker", "count": "kill-spark-job"}[victim]

        def strike():
            wait()
            if victim == "broker":
                self._broker_is_down = True
                self._broker.crash()
                self._round.note("SIGKILL to the broker")
                self._broker.start()
                self._broker_is_down = False
                landed = True
            else:
                process = self._processes[victim][-1]
                landed = self._round.send(process, signal.SIGKILL) and process in self._at_work
            self._round.tried[name] += 1
            self._round.landed[name] += landed

        self._strikes.append(threading.Thread(target=strike, daemon=True))
        self._strikes[-1].start()

    def _is_calm(self):
        striking = any(thread.is_alive() for thread in self._strikes)
        return not striking and all(map(self._is_at_work, self._processes))

    # Keeping the two commands running.

    def _keep_running(self):
        with open_store(self._config(), read_only=True) as store:
            while not self._stop.wait(_LOOK_S):
                for command, group in self._processes.items():
                    has_ended = not group or group[-1].code is not None
                    with suppress(UnavailableError):
                        if new := self._signs_of_work(store, command) - self._signs:
                            self._signs |= new
                            self._at_work.add(group[-1])
                        # Only now, or a sign of the last start might pass for one of the next.
                        if has_ended and not self._broker_is_down:
                            self._restart(command, group)

    def _restart(self, command, group):
        # A command refuses to start during an outage. Once at work, it must wait the outage out.
        if group and group[-1] in self._at_work and not group[-1].ended_by:
            self._round.problems.append(f"{group[-1].name} gave up: {group[-1].log.strip()[-300:]}")
        group.append(
            Process(f"{command}-{len(group) + 1}", ["stream", command], self._settings, self._folder)
        )
        self._round.note(f"{group[-1].name} started")

    def _signs_of_work(self, store, command):
        """The names that each start of a command gives itself in the store."""
        if command == "count":
            return {state.usable(store).job} - {""}
        ledger = kafka_ledger.read(store, self._own["KAFKA_TOPIC"])
        return set(ledger.claims if ledger else ())

    def _is_at_work(self, command):
        group = self._processes[command]
        return bool(group) and group[-1] in self._at_work and not group[-1].ended_by

    def _config(self):
        return self._round.config(STORE_LOCK_SECONDS=60, **self._own)

    def _wait(self, condition, what):
        wait_until(condition, _PATIENCE_S, what, _LOOK_S)
