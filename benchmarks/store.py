"""Dedup and insert on MariaDB as the store grows, against the two usual designs with one table.

    python -m benchmarks.store --rows 3000000 --release RELEASE

Each design gets a server with a 512 MB buffer pool, so none evicts another's pages. All keep MariaDB's
durable defaults. The contenders take turns, and each figure is the median of the rounds. The single table
has no index for rechecks or URLs, and its writers do no cleaning.

The rows are filled in by the server, with true keys. Key indexes are then built 70% full, as random inserts
would have left them. The store's own migration adds the aliases and filters. The first shard is half size,
so that the open shard is half full when timing starts. RELEASE, a checkout of 3dd67e4, fills its own store.

"Pages" are dated items from posts' own pages, as the `site` spider yields them, and each batch is committed
as a crawl does it. The release is given the same fields, and keeps the date in `extra`.
"""

import argparse
import hashlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Store, filters, open_store, schema, upgrade
from shardcrawl.pipelines.store.catalog import OPEN, SEALED
from shardcrawl.pipelines.store.database import chunks
from shardcrawl.settings.store import SHARD_SIZE
from tests.support.servers import MysqlServer

Item = dict[str, str]
Spent = tuple[int, float, float]  # How many items were new, then seconds by the clock and of CPU.

ROOT = Path(__file__).resolve().parents[1]
OURS, RELEASE = "shardcrawl", "3dd67e4"
LOOK_FIRST, UNIQUE_INDEX = "look, then insert", "one unique index"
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
RELEASE_FILL = """
import json, sys
from benchmarks.store import *
with server_in(Path(sys.argv[1])) as server:
    rows, name, size = json.loads(sys.argv[2])
    settings = {"DATA_DIR": server.folder / "node", "STORE_URL": url_of(server, name), "SHARD_SIZE": size}
    if not is_filled(server, name):
        fill_sharded(server, name, Config(settings), rows)
"""
# It runs under either release. For each line of input it stores the items, and prints a `Spent`.
WRITER = """
import json, sys, time
from pipelines import record
from pipelines.commits import Committer
from pipelines.config import Config
from pipelines.store import Record, open_store
from pipelines.store.database import chunks
store = open_store(Config(json.loads(sys.argv[1])))
for line in sys.stdin:
    items, size = json.loads(line)
    commit = store.add
    if "published_at" in items[0]:
        items, commit = list(map(getattr(record, "PageItem", dict), items)), Committer(store, 0)._write
    before, wall, cpu = store.last_id(), time.perf_counter(), time.process_time()
    for batch in chunks(map(Record.from_item, items), size):
        commit(batch)
    spent = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps([store.last_id() - before, *spent]), flush=True)
"""


class Contender(NamedTuple):
    server: MysqlServer
    write: Callable[[list[Item], int], Spent]  # Stores items, in batches of a size.


def item(number: int) -> Item:
    """The same item as row `number` of `SOURCE`."""
    return {
        "title": TITLE.format(number),
        "author": f"作者{number % 50000}",
        "url": f"https://blog{number % 200}.example.org/posts/2026/{number}.html",
    }


def url_of(server: MysqlServer, database: str) -> str:
    return f"mysql://{server.USER}:{server.PASSWORD}@127.0.0.1:{server.port}/{database}"


def settings_of(server: MysqlServer, database: str, shard_size: int) -> dict[str, Any]:
    folder = str(server.folder / "node")
    return {"DATA_DIR": folder, "STORE_URL": url_of(server, database), "SHARD_SIZE": shard_size}


def cpu_seconds(server: MysqlServer) -> float:
    """Of this process and the server together."""
    return time.process_time() + server.cpu_seconds()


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
    migration_s = 0.0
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
            began = cpu_seconds(server)
            upgrade.migrate(store.catalog)
            migration_s += cpu_seconds(server) - began
            number, first, end = number + 1, end + 1, end + size
    print(f"  migrating from the format of {RELEASE}: {migration_s:.0f} CPU s", flush=True)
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


def look_then_insert(cursor: Any, items: list[Item], _: int) -> int:
    new = 0
    for row in map(plain_row, items):
        if not cursor.execute("SELECT id FROM posts WHERE splitmd5 = %s AND md5 = %s", row[-2:]):
            new += cursor.execute(f"INSERT INTO posts ({FIELDS}) VALUES (%s,%s,%s,%s,%s,%s,%s)", row)
    return new


def unique_index(cursor: Any, items: list[Item], size: int) -> int:
    sql = f"INSERT IGNORE INTO posts ({FIELDS}) VALUES (%s,%s,%s,%s,%s,%s,%s)"
    return sum(cursor.executemany(sql, batch) for batch in chunks(map(plain_row, items), size))


def timed(design: Callable[..., int], cursor: Any, items: list[Item], size: int) -> Spent:
    wall, cpu = time.perf_counter(), time.process_time()
    new = design(cursor, items, size)
    return new, time.perf_counter() - wall, time.process_time() - cpu


def python_in(checkout: Path, *arguments: object) -> subprocess.Popen[str]:
    command = [sys.executable, "-c", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=checkout, env=environment, stdin=pipe, stdout=pipe, text=True)


def ask(writer: subprocess.Popen[str], items: list[Item], size: int) -> Spent:
    assert writer.stdin and writer.stdout
    print(json.dumps([items, size]), file=writer.stdin, flush=True)
    new, wall, cpu = json.loads(writer.stdout.readline())
    return new, wall, cpu


def new_items(count: int) -> list[Item]:
    start = random.randrange(10**12, 10**13)
    return [item(number) for number in range(start, start + count)]


def new_pages(count: int) -> list[Item]:
    return [fields | {"published_at": "2024-05-01T10:00:00Z"} for fields in new_items(count)]


def repeats(rows: range, count: int) -> list[Item]:
    return [item(number) for number in random.choices(rows, k=count)]


def race(
    contenders: dict[str, Contender], make: Callable[[int], list[Item]], count: int, size: int, rounds: int
) -> None:
    """Time each contender on `count` items that `make` gives, in batches of `size`."""
    results = defaultdict(list)
    for _ in range(rounds + 1):
        for name, (server, write) in contenders.items():
            items = make(max(count // 20, 1) if name == LOOK_FIRST else count)
            began = server.cpu_seconds()
            new, wall, client = write(items, size)
            remote = server.cpu_seconds() - began
            if new != (len(items) if make in (new_items, new_pages) else 0):
                raise SystemExit(f"{name} stored {new} of {len(items)} items.")
            results[name].append([seconds * 1e6 / len(items) for seconds in (wall, client, remote)])
    # The first round only warms the buffer pools. Ratios are within a round, for a machine's speed drifts.
    for name, runs in results.items():
        pairs = list(zip(runs, results[OURS], strict=True))[1:]
        wall, client, remote = map(statistics.median, zip(*runs[1:], strict=True))
        by_clock = statistics.median(theirs[0] / ours[0] for theirs, ours in pairs)
        by_cpu = statistics.median(sum(theirs[1:]) / sum(ours[1:]) for theirs, ours in pairs)
        print(
            f"    {name:18}{1e6 / wall:7,.0f}/s. CPU us an item: client {client:.0f}, server {remote:.0f}. "
            f"Our speed over it: {by_clock:.2f} by the clock, {by_cpu:.2f} by CPU time",
            flush=True,
        )


def report_costs(store: Store, server: MysqlServer, folder: Path, rows: int) -> None:
    """What a row takes to keep, a post to find, and a filter to build."""
    on_disk = sum(path.stat().st_size for path in folder.glob("*.ibd")) / store.last_id()
    text = sum(len(value.encode()) for value in item(rows).values())
    print(f"  a row: {on_disk:.0f} bytes on disk, for {text} bytes of title, author and URL")

    def reads() -> int:
        return sum(int(count) for _, count in store.database.query("SHOW STATUS LIKE 'Handler_read%'"))

    numbers, before = random.choices(range(1, rows + 1), k=200), reads()
    for number in numbers:
        if [row.id for row in store.posts_at(item(number)["url"])] != [number]:
            raise SystemExit(f"Row {number} was not found by its URL.")
    print(f"  a post by its URL: {(reads() - before) / len(numbers):.0f} reads of a row or index entry")
    for shard in [shard for shard in store.shards() if shard.state == SEALED][-1:]:
        began = cpu_seconds(server)
        bits = filters.build(store.catalog, shard)
        print(
            f"  the filter of {shard.size:,} rows: {cpu_seconds(server) - began:.1f} CPU s, {len(bits):,} B"
        )


def report_memory(writer: subprocess.Popen[str], data_dir: Path) -> None:
    status = Path(f"/proc/{writer.pid}/status").read_text()
    own_kb = int(status.partition("RssAnon:")[2].split()[0])
    shared = sum(path.stat().st_size for path in data_dir.glob("filters/*/*"))
    print(f"  a writer: {own_kb / 1e3:.0f} MB of its own, and {shared / 1e6:.0f} MB of shared filters")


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


def start_release(stack: ExitStack, folder: Path, name: str, rows: int, options: Any) -> Contender:
    with python_in(
        options.release, RELEASE_FILL, folder, json.dumps([rows, name, options.shard_size])
    ) as fill:
        if fill.wait():
            raise SystemExit("The release could not fill its store.")
    server = stack.enter_context(server_in(folder))
    settings = json.dumps(settings_of(server, name, options.shard_size))
    return Contender(server, partial(ask, stack.enter_context(python_in(options.release, WRITER, settings))))


def measure(stack: ExitStack, folder: Path, rows: int, options: argparse.Namespace) -> None:
    print(f"{rows:,} rows", flush=True)
    name = f"rows_{rows}_{options.shard_size}"
    ours, single = (stack.enter_context(server_in(folder / part)) for part in ("sharded", "single"))
    settings = settings_of(ours, name, options.shard_size)
    if not is_filled(ours, name):
        fill_sharded(ours, name, Config(settings), rows)
    if not is_filled(single, name):
        fill_single(single, name, rows)
    writer = stack.enter_context(python_in(ROOT, WRITER, json.dumps(settings)))
    stores = {OURS: Contender(ours, partial(ask, writer))}
    if options.release:
        stores[RELEASE] = start_release(stack, folder / "released", name, rows, options)
    if not options.rounds:
        return
    cursor = stack.enter_context(single.connect(name)).cursor()
    everyone = stores | {
        UNIQUE_INDEX: Contender(single, partial(timed, unique_index, cursor)),
        LOOK_FIRST: Contender(single, partial(timed, look_then_insert, cursor)),
    }
    stores[OURS].write(new_items(1), 1)
    report_memory(writer, Path(settings["DATA_DIR"]))
    with open_store(Config(settings)) as store:
        report_costs(store, ours, ours.folder / "data" / name, rows)
    stored = range(1, rows + 1)
    for label, contenders, make, size in (
        ("new items", everyone, new_items, BATCH),
        ("new pages", stores, new_pages, BATCH),
        ("new pages", stores, new_pages, 100),
        ("new pages", stores, new_pages, 10),
        ("repeats of any item", everyone, partial(repeats, stored), BATCH),
        ("repeats of recent items", everyone, partial(repeats, stored[-RECENT_ROWS:]), BATCH),
    ):
        print(f"  {label}, in batches of {size}")
        race(contenders, make, min(options.items, 50 * size), size, options.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000], help="the sizes of the store")
    parser.add_argument("--items", type=int, default=5000, help="items in each round of a batched way")
    parser.add_argument("--rounds", type=int, default=15, help="0 only fills --folder")
    parser.add_argument("--shard-size", type=int, default=SHARD_SIZE)
    parser.add_argument("--folder", type=Path, help="keep the data here, and use what an earlier run filled")
    parser.add_argument("--release", type=Path, help="a checkout of 3dd67e4, to race as well")
    options = parser.parse_args()
    for rows in options.rows:
        with ExitStack() as stack:
            folder = options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            measure(stack, folder.absolute(), rows, options)


if __name__ == "__main__":
    main()
