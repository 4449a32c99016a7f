"""Dedup and insert on MariaDB as the store grows, against the two usual designs with one table.

    python -m benchmarks.store --rows 3000000 30000000 --items 100000

The sharded store and the single table each get a server with a 512 MB buffer pool, so neither evicts the
other's pages. Both keep MariaDB's durable defaults. The contenders take turns, and each figure is the median
of the rounds. The single table has no index for rechecks, and its writers do no cleaning.

The rows are filled in by the server, with true keys. Key indexes are then built 70% full, as random inserts
would have left them. The first shard is half size, so that the open shard is half full when timing starts.
With one --folder, this uses the store that `benchmarks.store_release` has migrated.
"""

import argparse
import hashlib
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Record, Store, filters, open_store, schema, upgrade
from shardcrawl.pipelines.store.catalog import OPEN, SEALED
from shardcrawl.pipelines.store.database import chunks
from shardcrawl.settings.store import SHARD_SIZE
from tests.support.servers import MysqlServer

Item = dict[str, str]
Way = Callable[[list[Item]], int]  # Stores items, and says how many were new.

PEERS = "look, then insert, per item", "one unique index, batches"
BATCH = 500
RECENT_ROWS = 1_500_000  # Three days, at half a million a day: what listings and feeds still show.
SERVER_OPTIONS = ("--innodb-buffer-pool-size=512M", "--innodb-log-file-size=512M")
FIELDS = "title, author, url, host, crawled_at, splitmd5, md5"
TITLE = "分布式爬虫如何在三千万条记录里去重：第{}篇"
SOURCE = f"""
    SELECT seq, title, author, CONCAT('https://', host, '/posts/2026/', seq, '.html'), host,
        '2026-01-01' + INTERVAL seq DIV 6 SECOND,
        CONV(LEFT(MD5(CONCAT(title, author)), 4), 16, 10), SUBSTRING(MD5(CONCAT(title, author)), 9, 16)
        {{more}}
    FROM (
        SELECT seq, CONCAT('{TITLE.replace("{}", "', seq, '")}') AS title,
            CONCAT('作者', seq % 50000) AS author, CONCAT('blog', seq % 200, '.example.org') AS host
        FROM seq_{{first}}_to_{{last}}
    ) AS made"""
WRITER_START = """
import sys, time
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Record, open_store
store = open_store(Config({"STORE_URL": sys.argv[1], "DATA_DIR": sys.argv[2]}))
assert store.add([Record.create(sys.argv[3], "someone")]) != [None]
own_kb = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("RssAnon"))
print(time.process_time(), own_kb)
"""


def item(number: int) -> Item:
    """The same item as row `number` of `SOURCE`."""
    return {
        "title": TITLE.format(number),
        "author": f"作者{number % 50000}",
        "url": f"https://blog{number % 200}.example.org/posts/2026/{number}.html",
    }


def url_of(server: MysqlServer, database: str) -> str:
    return f"mysql://{server.USER}:{server.PASSWORD}@127.0.0.1:{server.port}/{database}"


def is_filled(server: MysqlServer, database: str) -> bool:
    """True if an earlier run with the same --folder finished this database. If not, it is made anew."""
    sql = "SELECT 1 FROM information_schema.tables WHERE table_schema = %s AND table_name = 'filled'"
    if server.query(sql, [database]):
        return True
    server.query(f"DROP DATABASE IF EXISTS {database}")
    server.query(f"CREATE DATABASE {database}")
    return False


def add_key(server: MysqlServer, database: str, table: str, columns: str) -> None:
    server.query("SET GLOBAL innodb_fill_factor = 70")
    server.query(f"ALTER TABLE {table} ADD UNIQUE KEY {table}_key ({columns})", database=database)


def fill_sharded(server: MysqlServer, database: str, config: Config, rows: int) -> None:
    size = config.integer("SHARD_SIZE")
    third = ", CONV(LEFT(SHA1(CONCAT(title, '\\n', author)), 15), 16, 10)"
    with open_store(config) as store:
        number, first, end = 1, 1, size // 2
        while first <= rows:
            table, last = schema.table_name(number), min(end, rows)
            schema.make_shard_tables(store.database, [number])
            server.query(f"ALTER TABLE {table} DROP KEY {table}_key", database=database)
            source = SOURCE.format(first=first, last=last, more=third)
            server.query(f"INSERT INTO {table} (id, {FIELDS}, sha1) {source}", database=database)
            add_key(server, database, table, "splitmd5, md5, sha1")
            state, seal = (SEALED, schema.new_token()) if last == end else (OPEN, None)
            store.database.execute(
                "INSERT INTO store_shards (number, first_id, last_id, state, version, seal) "
                "VALUES (?,?,?,?,?,?)",
                [number, first, end, state, 1, seal],
            )
            store.database.execute("UPDATE store_head SET last_id = ?, token = ?", [last, schema.new_token()])
            upgrade.migrate(store.catalog)  # Adds the aliases and the filter.
            number, first, end = number + 1, end + 1, end + size
    server.query("CREATE TABLE filled (done INT)", database=database)


def fill_single(server: MysqlServer, database: str, rows: int) -> None:
    server.query(
        """CREATE TABLE posts (
            id BIGINT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(1000) NOT NULL, author MEDIUMTEXT NOT NULL,
            url MEDIUMTEXT NOT NULL, host VARCHAR(255) NOT NULL, crawled_at DATETIME(6) NOT NULL,
            is_valid TINYINT NOT NULL DEFAULT 1, checked_at DATETIME(6), splitmd5 SMALLINT UNSIGNED NOT NULL,
            md5 CHAR(16) NOT NULL, extra LONGTEXT
        ) DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin""",
        database=database,
    )
    for first in range(1, rows + 1, 1_000_000):
        source = SOURCE.format(first=first, last=min(first + 999_999, rows), more="")
        server.query(f"INSERT INTO posts (id, {FIELDS}) {source}", database=database)
    add_key(server, database, "posts", "splitmd5, md5")
    server.query("CREATE TABLE filled (done INT)", database=database)


def plain_row(fields: Item) -> tuple[Any, ...]:
    digest = hashlib.md5((fields["title"] + fields["author"]).encode()).hexdigest()
    url = fields["url"]
    now = time.strftime("%Y-%m-%d %H:%M:%S")
    return fields["title"], fields["author"], url, url.split("/")[2], now, int(digest[:4], 16), digest[8:24]


def look_then_insert(cursor: Any) -> Way:
    def way(items: list[Item]) -> int:
        new = 0
        for row in map(plain_row, items):
            if not cursor.execute("SELECT id FROM posts WHERE splitmd5 = %s AND md5 = %s", row[-2:]):
                new += cursor.execute(f"INSERT INTO posts ({FIELDS}) VALUES (%s,%s,%s,%s,%s,%s,%s)", row)
        return new

    return way


def unique_index(cursor: Any) -> Way:
    sql = f"INSERT IGNORE INTO posts ({FIELDS}) VALUES (%s,%s,%s,%s,%s,%s,%s)"
    return lambda items: sum(cursor.executemany(sql, batch) for batch in chunks(map(plain_row, items), BATCH))


def sharded(store: Store, size: int = BATCH) -> Way:
    def way(items: list[Item]) -> int:
        records = filter(None, map(Record.from_item, items))
        return sum(len(ids) - ids.count(None) for ids in map(store.add, chunks(records, size)))

    return way


def timed(way: Way, server: MysqlServer, items: list[Item], expect_new: int) -> tuple[float, float, float]:
    """Items a second, then the client's and the server's CPU microseconds an item."""
    began = time.perf_counter(), time.process_time(), server.cpu_seconds()
    new = way(items)
    ended = time.perf_counter(), time.process_time(), server.cpu_seconds()
    if new != expect_new:
        raise SystemExit(f"{new} of {len(items)} items were stored, not {expect_new}")
    wall, client, remote = ((end - start) / len(items) for start, end in zip(began, ended, strict=True))
    return 1 / wall, client * 1e6, remote * 1e6


def race(
    stream: str, ways: dict[str, tuple[Way, MysqlServer, int]], rounds: int, repeats: range | None
) -> None:
    """Time each way on new items, or on items drawn at random from the rows `repeats`."""
    results = defaultdict(list)
    for _ in range(rounds + 1):  # The first round only warms the buffer pools.
        for name, (way, server, count) in ways.items():
            start = random.randrange(10**12, 10**13)
            numbers = random.choices(repeats, k=count) if repeats else range(start, start + count)
            results[name].append(timed(way, server, [item(n) for n in numbers], 0 if repeats else count))
    costs = {}
    for name, (_, *measured) in results.items():
        rates, client, remote = zip(*measured, strict=True)
        costs[name] = 1 / statistics.median(rates), statistics.median(client) + statistics.median(remote)
        print(
            f"  {stream:8}{name:28}{statistics.median(rates):8,.0f}/s "
            f"({min(rates):,.0f} to {max(rates):,.0f})  CPU us an item: "
            f"client {statistics.median(client):.0f}, server {statistics.median(remote):.0f}"
        )
    for name in PEERS if "shardcrawl" in costs else ():
        wall, cpu = (theirs / ours for theirs, ours in zip(costs[name], costs["shardcrawl"], strict=True))
        print(
            f"  {stream:8}shardcrawl over {name}: {wall:.2f} by the clock, {cpu:.2f} by CPU time", flush=True
        )


def report_costs(store: Store, config: Config, server: MysqlServer, name: str) -> None:
    """What a writer takes to start, a filter to build, and a row to keep."""
    runs = []
    for _ in range(5):
        arguments = [config.text("STORE_URL"), config.text("DATA_DIR"), f"Start {random.random()}"]
        printed = subprocess.check_output([sys.executable, "-c", WRITER_START, *arguments])
        runs.append(tuple(map(float, printed.split())))
    seconds, own_kb = (statistics.median(values) for values in zip(*runs, strict=True))
    shared = sum(path.stat().st_size for path in config.path("DATA_DIR").glob("filters/*/*"))
    print(
        f"  a new process, filters cached: first item after {seconds:.2f} CPU s, with {own_kb / 1e3:.0f} MB "
        f"of its own and {shared / 1e6:.0f} MB of shared filters"
    )
    sealed = [shard for shard in store.shards() if shard.state == SEALED]
    if sealed:
        began = time.process_time() + server.cpu_seconds()
        bits = filters.build(store.catalog, sealed[-1])
        seconds = time.process_time() + server.cpu_seconds() - began
        print(f"  the filter of {sealed[-1].size:,} rows: {seconds:.1f} CPU s, {len(bits):,} B")
    on_disk = sum(path.stat().st_size for path in (server.folder / "data" / name).glob("*.ibd"))
    text = sum(len(value.encode()) for value in item(store.last_id()).values())
    print(f"  {on_disk / store.last_id():.0f} bytes a row on disk, for {text} bytes of title, author and URL")


@contextmanager
def server_in(folder: Path) -> Iterator[MysqlServer]:
    """A server whose folder outlives it."""
    server = MysqlServer(*SERVER_OPTIONS, "--innodb-sort-buffer-size=64M")
    server.folder.rmdir()
    server.folder, server.keeps_folder = folder, True
    folder.mkdir(parents=True, exist_ok=True)
    try:
        server.start()
        yield server
    finally:
        if server.process:
            server.process.terminate()
            server.process.wait()


def measure(rows: int, ours: MysqlServer, theirs: MysqlServer, options: argparse.Namespace) -> None:
    name = f"rows_{rows}_{options.shard_size}"
    settings = {"DATA_DIR": ours.folder / "node", "SHARD_SIZE": options.shard_size}
    config = Config(settings | {"STORE_URL": url_of(ours, name)})
    with ThreadPoolExecutor() as pool:
        single = None if is_filled(theirs, name) else pool.submit(fill_single, theirs, name, rows)
        if not is_filled(ours, name):
            fill_sharded(ours, name, config, rows)
        if single:
            single.result()
    print(f"{rows:,} rows")
    if not options.rounds:
        return
    ours.query("DROP DATABASE IF EXISTS was_empty")
    with (
        open_store(config) as store,
        open_store(Config(settings | {"STORE_URL": url_of(ours, "was_empty")})) as empty,
        theirs.connect(name) as connection,
    ):
        many, few = options.items, max(options.items // 20, 1)
        ways = {
            PEERS[0]: (look_then_insert(connection.cursor()), theirs, few),
            PEERS[1]: (unique_index(connection.cursor()), theirs, many),
            "shardcrawl": (sharded(store), ours, many),
        }
        race("new", ways | {"shardcrawl, empty store": (sharded(empty), ours, many)}, options.rounds, None)
        race("repeats", ways, options.rounds, range(1, rows + 1))
        race("recent", ways, options.rounds, range(max(rows - RECENT_ROWS, 0) + 1, rows + 1))
        small = {
            f"shardcrawl, batches of {n}": (sharded(store, n), ours, max(few * n // 10, 1)) for n in (1, 10)
        }
        race("new", small, options.rounds, None)
        report_costs(store, config, ours, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000], help="the sizes of the store")
    parser.add_argument("--items", type=int, default=10_000, help="items in each round of a batched way")
    parser.add_argument("--rounds", type=int, default=3, help="0 only fills --folder")
    parser.add_argument("--shard-size", type=int, default=SHARD_SIZE)
    parser.add_argument("--folder", type=Path, help="keep the data here, and use what an earlier run filled")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = (options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))).absolute()
        ours, theirs = (stack.enter_context(server_in(folder / name)) for name in ("sharded", "single"))
        for rows in options.rows:
            measure(rows, ours, theirs, options)


if __name__ == "__main__":
    main()
