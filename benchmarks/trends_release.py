"""The counts against those of release 3dd67e4, on MariaDB: their size, their queries, and the migration.

    git worktree add /tmp/3dd67e4 3dd67e4
    python -m benchmarks.trends_release /tmp/3dd67e4 --items 1000000

The release stores the items of `benchmarks.trends`, and counts them. A copy of its database is migrated, and
must give the same answers. With --recount, the copy is then counted from its rows. Each side has a server of
its own, and the two take turns. Times are CPU times of client and server together, the best of three.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.store import ROOT, python_in, server_in, url_of
from benchmarks.trends import table_bytes
from shardcrawl.pipelines import trends
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.store import Store, open_store
from tests.support.servers import MysqlServer

DATABASE = "trends"
FILL = """
import sys
from benchmarks.store import is_filled, server_in, url_of
from benchmarks.trends import *
items = int(sys.argv[2])
with server_in(Path(sys.argv[1])) as server:
    if not is_filled(server, "trends"):
        config = Config({"DATA_DIR": server.folder / "node", "STORE_URL": url_of(server, "trends")})
        with open_store(config) as store:
            for some in chunks(made_up(items, items), 10_000):
                store.add(some)
            before = time.process_time() + server.cpu_seconds()
            trends.update(store, config)
            seconds = time.process_time() + server.cpu_seconds() - before
            store.database.execute(f"CREATE TABLE filled AS SELECT {seconds} AS seconds")
"""
# Runs under either release. For each line of input it asks one question, and prints its CPU time and answer.
READER = """
import json, sys, time
from benchmarks.trends import Config, open_store, trends
store = open_store(Config(json.loads(sys.argv[1])), read_only=True)
until = store.get([store.last_id()])[0].crawled_at
for line in sys.stdin:
    ask, by, text = json.loads(line)
    window = trends.Window.parse(text, until)
    value = trends.top(store, by, None, 1)[0].value
    began = time.process_time()
    if ask == "series":
        answer = [point.count for point in trends.series(store, by, value, window)]
    else:
        answer = getattr(trends, ask)(store, by, window)
    print(json.dumps([time.process_time() - began, answer]), flush=True)
"""
QUESTIONS = (("top", "all"), ("top", "24h"), ("top", "7d"), ("rising", "24h"), ("series", "24h"))

Side = tuple[subprocess.Popen[str], MysqlServer]


def settings_of(server: MysqlServer) -> dict[str, Any]:
    return {"DATA_DIR": str(server.folder / "node"), "STORE_URL": url_of(server, DATABASE)}


def answer(side: Side, ask: str, by: str, window: str) -> tuple[float, Any]:
    reader, server = side
    assert reader.stdin and reader.stdout
    before = server.cpu_seconds()
    print(json.dumps([ask, by, window]), file=reader.stdin, flush=True)
    seconds, found = json.loads(reader.stdout.readline())
    return seconds + server.cpu_seconds() - before, found


def without_last_ties(found: list[Any]) -> list[Any]:
    """A list's scores, and its values above the last score. Which of many that tie are listed may differ."""
    scores = [count - (before or 0) for _, count, before in found]
    return [scores, [trend for trend, score in zip(found, scores, strict=True) if score > scores[-1]]]


def race(old: Side, new: Side) -> None:
    for by in trends.KINDS:
        parts = []
        for ask, window in QUESTIONS:
            runs = [[answer(side, ask, by, window) for side in (old, new)] for _ in range(3)]
            expected, found = (each if ask == "series" else without_last_ties(each) for _, each in runs[0])
            if found != expected:
                raise SystemExit(f"The answers to {ask} {by} {window} differ:\n{expected}\n{found}")
            before, now = (min(seconds for seconds, _ in side) * 1000 for side in zip(*runs, strict=True))
            parts.append(f"{ask} {window} {before:,.0f} -> {now:,.0f}")
        print(f"{by:7}ms: {', '.join(parts)}", flush=True)


def report(what: str, server: MysqlServer, items: int, seconds: float) -> None:
    size = table_bytes(server, DATABASE, "trend_*")
    print(f"{what}: {size / 1e6:,.0f} MB of files, {items / seconds:,.0f} items a CPU second", flush=True)


def update(what: str, store: Store, config: Config, server: MysqlServer) -> None:
    before = time.process_time() + server.cpu_seconds()
    trends.update(store, config)
    report(what, server, store.last_id(), time.process_time() + server.cpu_seconds() - before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=Path, help="a checkout of 3dd67e4")
    parser.add_argument("--items", type=int, default=20_000)
    parser.add_argument("--recount", action="store_true")
    parser.add_argument("--folder", type=Path, help="keep the release's data here, or use what is there")
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        released = (options.folder or scratch).absolute() / f"released-{options.items}"
        if python_in(options.release, FILL, released, options.items).wait():
            raise SystemExit("The release could not fill its store.")
        shutil.copytree(released, scratch / "migrated")
        old, new = (stack.enter_context(server_in(folder)) for folder in (released, scratch / "migrated"))
        [(seconds,)] = old.query("SELECT seconds FROM filled", database=DATABASE)
        report("3dd67e4, counted", old, options.items, float(seconds))
        config = Config(settings_of(new) | {"STORE_LOCK_SECONDS": 900})  # For a busy machine.
        store = stack.enter_context(open_store(config))
        update("migrated", store, config, new)
        sides = [
            (
                stack.enter_context(python_in(checkout, READER, json.dumps(settings_of(server)))),
                server,
            )
            for checkout, server in ((options.release, old), (ROOT, new))
        ]
        race(*sides)
        if options.recount:
            trends.rebuild(store)
            store.database.execute("TRUNCATE trend_blocks")  # So that its file starts small.
            update("counted", store, config, new)
            race(*sides)


if __name__ == "__main__":
    main()
