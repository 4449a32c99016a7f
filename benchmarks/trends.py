"""Both counters on MariaDB, beside upserting one count at a time: speed, lag, connections and queries.

python -m benchmarks.trends --items 100000 1000000
"""

import argparse
import os
import random
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from benchmarks.search_corpus import Corpus
from shardcrawl.pipelines import trends
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Record, Store, open_store
from shardcrawl.pipelines.store.database import chunks
from shardcrawl.pipelines.stream.job import Job
from shardcrawl.pipelines.stream.publisher import Publisher
from shardcrawl.pipelines.stream.spark import spark_session
from shardcrawl.pipelines.trends import sheets
from shardcrawl.pipelines.trends.blocks import ALL_TIME, unpack
from shardcrawl.pipelines.trends.counter import current_state, tidy
from shardcrawl.pipelines.trends.values import Kind, tally
from tests.support.kafka import KafkaServer
from tests.support.servers import MysqlServer, wait_until

ITEMS_A_DAY = 500_000
REPOSTED = 0.05  # The share of items whose title an earlier item has.
BASELINE_ITEMS = 200
LARGE_STORE = 30_000_000
LIVE_TICKS, LIVE_TICK_SECONDS, LIVE_ITEMS_A_TICK = 40, 0.25, 50


def made_up(count: int, stored: int) -> Iterator[Record]:
    """`count` items at half a million a day. The first `stored` of them end now."""
    chance, now = random.Random(1), datetime.now(UTC)
    titles: list[str] = []
    for number, record in enumerate(chain.from_iterable(Corpus().batches(count))):
        if titles and chance.random() < REPOSTED:
            title = titles[-int(len(titles) ** chance.random())]  # Recent titles are the likeliest.
            record = Record.create(title, f"{record.author}{number}", record.url) or record
        titles.append(record.title)
        yield record._replace(crawled_at=now - timedelta(days=max(stored - number, 0) / ITEMS_A_DAY))


def table_bytes(server: MysqlServer, database: str, pattern: str) -> int:
    return sum(path.stat().st_size for path in (server.folder / "data" / database).glob(f"{pattern}.ibd"))


def tree_cpu() -> float:
    """CPU seconds of this process and all below it, ended or not."""
    children = defaultdict(list)
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            children[fields[1]].append((path.parent.name, sum(map(int, fields[11:15]))))

    def below(pid: str) -> int:
        return sum(ticks + below(child) for child, ticks in children[pid])

    return sum(os.times()[:4]) + below(str(os.getpid())) / os.sysconf("SC_CLK_TCK")


class Bench:
    def __init__(self, mysql: MysqlServer, config: Config) -> None:
        self.mysql, self.config = mysql, config
        self.database = config.text("STORE_URL").rpartition("/")[2]

    def timed(self, name: str, work: Callable[[Store], int], java: bool = False) -> float:
        """Run `work` on a store of its own and print a line. Returns its items a second."""
        peak, done = 0, threading.Event()

        def watch() -> None:
            nonlocal peak
            with self.mysql.connect() as connection, connection.cursor() as cursor:
                sql = "SELECT 1 FROM information_schema.processlist WHERE db = %s"
                while not done.wait(0.1):
                    peak = max(peak, cursor.execute(sql, [self.database]))

        def clocks() -> list[float]:
            return [time.perf_counter(), tree_cpu(), time.process_time(), self.mysql.cpu_seconds()]

        watcher = threading.Thread(target=watch)
        watcher.start()
        before = clocks()
        try:
            with open_store(self.config) as store:
                items = work(store)
        finally:
            done.set()
            watcher.join()
        wall, cpu, here, database = (end - start for start, end in zip(before, clocks(), strict=True))
        if not java:  # An idle broker is no part of its cost.
            cpu = here + database
        print(
            f"{name:28} {items:9,} items {wall:6.1f} s {items / wall:8,.0f}/s {items / cpu:8,.0f}/CPU s "
            f"(this process {here:.1f} s, MariaDB {database:.1f} s, Java and workers "
            f"{max(cpu - here - database, 0):.1f} s), at most {peak} connections",
            flush=True,
        )
        return items / wall

    def clear(self) -> None:
        with open_store(self.config) as store:
            trends.rebuild(store)
            for table in ("trend_blocks", "trend_tiers"):
                store.database.execute(f"TRUNCATE {table}")
            tidy(store, self.config, current_state(store))

    def checksum(self) -> int:
        """Of the counts, however they fell into blocks."""
        blocks = self.mysql.query("SELECT id >> 28, data FROM trend_blocks", database=self.database)
        return sum(hash((tier, *count)) for tier, data in blocks for count in unpack(data).items())

    def live(self, name: str, records: Iterator[Record], *loops: Callable[..., object]) -> None:
        """Store items at a steady rate while `loops` run, and print how long each waits to be counted."""
        stop, waiting, lags = threading.Event(), [], []

        def run(loop: Callable[..., object]) -> None:
            with open_store(self.config) as own:
                loop(own, stop)

        def poll() -> bool:
            counted = trends.lag(store, self.config).counted
            while waiting and waiting[0][0] <= counted:
                lags.append(time.perf_counter() - waiting.pop(0)[1])
            return not waiting

        threads = [threading.Thread(target=run, args=[loop]) for loop in loops]
        with open_store(self.config) as store:
            try:
                for thread in threads:
                    thread.start()
                for tick in range(LIVE_TICKS + 1):
                    store.add(list(islice(records, LIVE_ITEMS_A_TICK)))
                    waiting.append((store.last_id(), time.perf_counter()))
                    if not tick:  # The first tick waits for the start-up, and is not measured.
                        wait_until(poll, 300)
                    until = time.perf_counter() + LIVE_TICK_SECONDS
                    while time.perf_counter() < until:
                        poll()
                        time.sleep(0.05)
                wait_until(poll, 300)
            finally:
                stop.set()
                for thread in threads:
                    thread.join()
        print(
            f"{name:28} lag: median {statistics.median(lags[1:]):.1f} s, worst {max(lags[1:]):.1f} s",
            flush=True,
        )

    def queries(self) -> None:
        day, week = trends.Window.parse("24h"), trends.Window.parse("7d")
        assert day and week
        with open_store(self.config, read_only=True) as store:
            for by in trends.KINDS:
                asks = {
                    "all time": partial(trends.top, store, by),
                    "24h": partial(trends.top, store, by, day),
                    "7d": partial(trends.top, store, by, week),
                    "rising 24h": partial(trends.rising, store, by, day),
                    "series 24h": partial(trends.series, store, by, trends.top(store, by)[0].value, day),
                }
                times = (
                    f"{name} {min(milliseconds(ask) for _ in range(2)):,.0f}" for name, ask in asks.items()
                )
                print(f"top 20 by {by:18} ms: {', '.join(times)}", flush=True)

    def sizes(self) -> None:
        counts, rows = (table_bytes(self.mysql, self.database, name) for name in ("trend_*", "items_*"))
        print(f"files: counts {counts / 1e6:.0f} MB, rows {rows / 1e6:.0f} MB")

    def age(self, times: int) -> None:
        """Give the totals the look of a store with `times` as many items, all the others older.

        Hosts, authors and terms recur, so their totals grow. Titles do not, so there are more of them; only
        those that were reposted are added, because a query never reads on to the rest.
        """
        with open_store(self.config) as store:
            for kind in Kind:
                totals = sheets.Sheets(store.database, kind, [ALL_TIME])
                counts = [
                    each for tier in totals.tiers for _, block in totals.read(tier) for each in block.items()
                ]
                if kind is Kind.TITLE:
                    reposted = [(title, items) for title, items in counts if items > 1]
                    older = {
                        b"%d %b" % (copy, title): items
                        for title, items in reposted
                        for copy in range(1, times)
                    }
                else:
                    older = {value: items * (times - 1) for value, items in counts}
                sheets.add(store.database, kind, {ALL_TIME: older})


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


def one_at_a_time(store: Store, *, one_commit: bool) -> int:
    """The baseline: for each value of each item, an upsert of its total and one of its hour."""
    database = store.database
    columns = "kind TINYINT, hour INT, value VARBINARY(1000), items INT, PRIMARY KEY (kind, hour, value)"
    database.create_table("baseline", columns, indexes={"top": "kind, hour, items"})
    upsert = database.upsert_sql("baseline", ["kind", "hour", "value"], add=["items"])
    rows = store.rows(0, BASELINE_ITEMS)
    for row in rows:
        with database.transaction() if one_commit else nullcontext():
            for (kind, hour), values in tally([row]).items():
                for value in values:
                    database.execute(upsert, [kind, ALL_TIME, value, 1])
                    database.execute(upsert, [kind, hour, value, 1])
    return len(rows)


def measure(bench: Bench, items: int, spark: Any) -> None:
    config = bench.config
    print(f"\n{items:,} items", flush=True)
    records = made_up(items + 2 * (LIVE_TICKS + 1) * LIVE_ITEMS_A_TICK, items)
    with open_store(config) as store:
        for some in chunks(islice(records, items), 10_000):
            store.add(some)
        tally(store.rows(0, 1))  # Loads the dictionary.
    baselines = []
    for name, one_commit in (("baseline, commit a count", False), ("baseline, commit an item", True)):
        baselines.append(bench.timed(name, partial(one_at_a_time, one_commit=one_commit)))
    bench.clear()
    speeds = {"default": bench.timed("default counter", lambda store: trends.update(store, config))}
    if spark:
        by_default = bench.checksum()
        bench.clear()
        bench.timed("publisher", lambda store: Publisher(store, config).run(once=True), java=True)
        speeds["Spark"] = bench.timed(
            "Spark job", lambda store: Job(store, config).run(once=True, spark=spark), java=True
        )
        assert bench.checksum() == by_default, "the counters disagree"
    for name, speed in speeds.items():
        print(f"{name}: {speed / baselines[0]:.0f} and {speed / baselines[1]:.0f} times the baselines")
    bench.queries()
    bench.sizes()

    def each_second(store: Store, stop: threading.Event) -> None:
        while not stop.wait(1):
            trends.update(store, config)

    bench.live("default counter", records, each_second)
    if spark:
        bench.live(
            "publisher and Spark job",
            records,
            lambda store, stop: Publisher(store, config).run(stop=stop),
            lambda store, stop: Job(store, config).run(stop=stop, spark=spark),
        )
    if 2 * ITEMS_A_DAY <= items <= LARGE_STORE // 2:
        print(f"With the totals of {LARGE_STORE:,} items:")
        bench.age(LARGE_STORE // items)
        bench.queries()


@contextmanager
def servers(with_spark: bool) -> Iterator[tuple[MysqlServer, dict[str, str], Any]]:
    with ExitStack() as stack:
        settings = {"DATA_DIR": stack.enter_context(tempfile.TemporaryDirectory())}
        mysql = stack.enter_context(MysqlServer("--innodb-buffer-pool-size=1G"))
        spark = None
        if with_spark:
            settings["KAFKA_SERVERS"] = stack.enter_context(KafkaServer()).address
            spark = stack.enter_context(spark_session(Config(settings)))
        yield mysql, settings, spark


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[20_000])
    parser.add_argument("--no-spark", action="store_true", help="leave out Kafka and Spark")
    options = parser.parse_args()
    with servers(not options.no_spark) as (mysql, settings, spark):
        for items in options.items:
            own = {"STORE_URL": mysql.new_database(), "KAFKA_TOPIC": f"items-{items}"}
            measure(Bench(mysql, Config(settings | own)), items, spark)


if __name__ == "__main__":
    main()
