"""This store against that of release 3dd67e4, on MariaDB: the migration, new items, and finding by URL.

    git worktree add /tmp/3dd67e4 3dd67e4
    python -m benchmarks.store_release /tmp/3dd67e4 --rows 30000000 --items 30000

The release fills a store, as `benchmarks.store` does. A copy of it is migrated. Each then has a server of its
own, and the two take turns. "Pages" are dated items from posts' own pages, as the `site` spider yields them:
the release is given the same fields, and keeps the date in `extra`.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from benchmarks.store import item, server_in, url_of
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Store, open_store, upgrade
from shardcrawl.settings.store import SHARD_SIZE
from tests.support.servers import MysqlServer

ROOT = Path(__file__).resolve().parents[1]
FILL = """
import sys
from benchmarks.store import *
rows, name = int(sys.argv[2]), sys.argv[3]
with server_in(Path(sys.argv[1])) as server:
    settings = {"DATA_DIR": server.folder / "node", "STORE_URL": url_of(server, name)}
    if not is_filled(server, name):
        fill_sharded(server, name, Config(settings), rows)
"""
# Runs under either release. For each line of input it stores new items, and prints the seconds taken.
WRITER = """
import json, sys, time
from benchmarks.store import BATCH, Config, Record, chunks, item, open_store
try:
    from shardcrawl.pipelines.items import PageItem
except ImportError:
    PageItem = dict
store = open_store(Config(json.loads(sys.argv[1])))
for line in sys.stdin:
    kind, start, count = json.loads(line)
    items = [item(number) for number in range(start, start + count)]
    if kind == "pages":
        items = [PageItem(fields | {"published_at": "2024-05-01T10:00:00Z"}) for fields in items]
    began = time.perf_counter(), time.process_time()
    for batch in chunks(map(Record.from_item, items), BATCH):
        assert all(store.add(batch))
    print(json.dumps([time.perf_counter() - began[0], time.process_time() - began[1]]), flush=True)
"""


def settings_of(server: MysqlServer, name: str) -> dict[str, str]:
    return {"DATA_DIR": str(server.folder / "node"), "STORE_URL": url_of(server, name)}


def python_in(checkout: Path, *arguments: object) -> subprocess.Popen[str]:
    command = [sys.executable, "-c", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": "1"}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=checkout, env=environment, stdin=pipe, stdout=pipe, text=True)


def table_bytes(server: MysqlServer, name: str, pattern: str = "*") -> int:
    return sum(path.stat().st_size for path in (server.folder / "data" / name).glob(f"{pattern}.ibd"))


def migrate(store: Store, server: MysqlServer) -> None:
    began = time.perf_counter(), time.process_time(), server.cpu_seconds()
    upgrade.migrate(store.catalog)
    ended = time.perf_counter(), time.process_time(), server.cpu_seconds()
    wall, client, remote = (end - start for start, end in zip(began, ended, strict=True))
    print(f"migration: {wall:,.0f} s; CPU s: client {client:,.0f}, server {remote:,.0f}", flush=True)


def find_by_url(store: Store, rows: int) -> None:
    def rows_read() -> int:
        counts = store.database.query("SHOW SESSION STATUS LIKE 'Handler_read%'")
        return sum(int(value) for _, value in counts)

    numbers = random.choices(range(1, rows + 1), k=200)
    before, began = rows_read(), time.perf_counter()
    for number in numbers:
        if [row.id for row in store.posts_at(item(number)["url"])] != [number]:
            raise SystemExit(f"Row {number} was not found by its URL.")
    each_ms, each_reads = (time.perf_counter() - began) * 5, (rows_read() - before) / 200
    print(f"a post by its URL: {each_ms:.1f} ms, {each_reads:.0f} reads of a row or index entry")


def race(
    writers: dict[str, tuple[subprocess.Popen[str], MysqlServer]], kind: str, count: int, rounds: int
) -> None:
    results = defaultdict(list)
    for _ in range(rounds + 1):  # The first round only warms the buffer pools.
        for name, (writer, server) in writers.items():
            assert writer.stdin and writer.stdout
            before = server.cpu_seconds()
            print(json.dumps([kind, random.randrange(10**12, 10**13), count]), file=writer.stdin, flush=True)
            wall, client = json.loads(writer.stdout.readline())
            results[name].append((wall / count, client / count, (server.cpu_seconds() - before) / count))
    medians = {
        name: list(map(statistics.median, zip(*runs[1:], strict=True))) for name, runs in results.items()
    }
    for name, (wall, client, remote) in medians.items():
        cpu = f"CPU us an item: client {client * 1e6:.0f}, server {remote * 1e6:.0f}"
        print(f"{kind:6}{name:8}{1 / wall:8,.0f}/s  {cpu}")
    old, new = medians.values()
    print(
        f"{kind:6}{old[0] / new[0]:.0%} of the release's rate; by CPU time {sum(old[1:]) / sum(new[1:]):.0%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=Path, help="a checkout of 3dd67e4")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--items", type=int, default=10_000, help="items in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="keep the data here, and use what an earlier run left")
    options = parser.parse_args()
    name = f"rows_{options.rows}_{SHARD_SIZE}"
    with ExitStack() as stack:
        folder = (options.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))).absolute()
        if not (folder / "sharded").exists():
            if python_in(options.release, FILL, folder / "released", options.rows, name).wait():
                raise SystemExit("The release could not fill its store.")
            shutil.copytree(folder / "released", folder / "sharded")
        old, new = (stack.enter_context(server_in(folder / part)) for part in ("released", "sharded"))
        store = stack.enter_context(open_store(Config(settings_of(new, name))))
        if upgrade.waiting(store.catalog):
            migrate(store, new)
            sizes = (table_bytes(server, name) / store.last_id() for server in (old, new))
            print("bytes a row: {:.0f} before, {:.0f} after".format(*sizes))
        find_by_url(store, options.rows)
        writers = {
            label: (
                stack.enter_context(python_in(checkout, WRITER, json.dumps(settings_of(server, name)))),
                server,
            )
            for label, checkout, server in (("3dd67e4", options.release, old), ("now", ROOT, new))
        }
        for kind in ("items", "pages"):
            race(writers, kind, options.items, options.rounds)
        [(dated,)] = store.database.query("SELECT COUNT(*) FROM store_details")
        print(f"a page's details: {table_bytes(new, name, 'store_details') / dated:.0f} bytes more")


if __name__ == "__main__":
    main()
