"""Indexing rate, index size and query times, beside `LIKE '%word%'` over the shards.

    python -m benchmarks.search --rows 1000000

With --folder the data stays, so that a large run can be made in parts: --steps fill, then index, then query.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.search_corpus import VOCABULARY, Corpus
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.search.ids import Cursor
from shardcrawl.pipelines.search.index import Snapshot
from shardcrawl.pipelines.search.indexer import Indexer
from shardcrawl.pipelines.search.query import PAGE_SIZE, Query
from shardcrawl.pipelines.search.ranking import NEWEST, STORED
from shardcrawl.pipelines.search.results import Finder, Page
from shardcrawl.pipelines.store import Store, open_store

ROUNDS = 20
RARE_A_ROUND = 25  # In each language.
RARE = "rare word"
LIKE = "LIKE '%word%' on titles, rare word"


class Clock:
    def __init__(self) -> None:
        self.wall: dict[str, list[float]] = defaultdict(list)
        self.cpu: dict[str, list[float]] = defaultdict(list)

    def time(self, name: str, work: Callable[[], Any]) -> Any:
        wall, cpu = time.perf_counter(), time.process_time()
        result = work()
        self.wall[name].append(time.perf_counter() - wall)
        self.cpu[name].append(time.process_time() - cpu)
        return result


def p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


def build_index(config: Config, store: Store) -> None:
    def report(done: int, total: int) -> None:
        print(f"{done:,} of {total:,} rows, {time.process_time():.0f} CPU s", file=sys.stderr)

    def build() -> Path:
        with Indexer(config, store.location) as indexer:
            indexer.folder.ask_for_rebuild()
            indexer.catch_up(store, report)
        return indexer.folder.path

    clock, rows = Clock(), store.last_id()
    size = sum(file.stat().st_size for file in clock.time("index", build).rglob("*") if file.is_file())
    [wall], [cpu] = clock.wall["index"], clock.cpu["index"]
    print(f"Indexed {rows:,} rows, with merges, in {wall:.0f} s ({cpu:.0f} CPU s):")
    print(f"  {rows / wall:,.0f} rows/s, {rows / cpu:,.0f} rows per CPU s")
    print(f"  {size / 1e6:,.0f} MB, {size / rows:.0f} bytes a row")


def like(store: Store, word: str) -> list[int]:
    return [
        row_id
        for shard in store.shards()
        for (row_id,) in store.database.query(
            f"SELECT id FROM {shard.name} WHERE title LIKE ?", [f"%{word}%"]
        )
    ]


def time_queries(store: Store, snapshot: Snapshot, corpus: Corpus) -> None:
    def search(cursor: str = "", **parts: Any) -> Page:
        """All that a request does but write HTML: parse, rank, count, and read a page from the store."""
        return Finder(store, snapshot).page(Query.from_text(**parts), cursor)

    finder = Finder(store, snapshot)
    end = finder.stretch(Query(sort="oldest"), None, PAGE_SIZE + 1).rest
    assert end
    last_stored = finder.ids.cursor_text(Cursor(STORED, PAGE_SIZE + 1))
    last_by_time = finder.ids.cursor_text(Cursor(NEWEST, end.key))
    for last_page in (search(last_stored), search(last_by_time, sort="newest")):
        assert len(last_page.items) == PAGE_SIZE and not last_page.next_cursor

    clock, draw, matches = Clock(), random.Random(2), defaultdict(list)
    for number in range(ROUNDS):
        words = corpus.chinese if number % 2 else corpus.english
        cases: list[tuple[str, dict[str, Any]]] = [
            (RARE, {"q": language[draw.randrange(VOCABULARY // 10, VOCABULARY)]})
            for language in (corpus.english, corpus.chinese) * RARE_A_ROUND
        ]
        rare = cases[number % 2][1]["q"]
        cases += [
            ("one of the 20 commonest words", {"q": words[number]}),
            ("two common words", {"q": f"{words[number]} {words[number + 1]}"}),
            ("one common Chinese character", {"q": corpus.chinese[number][0]}),
            (
                "common word, host, valid only",
                {"q": words[number], "host": corpus.hosts[number], "valid": True},
            ),
            ("author, newest first", {"author": corpus.authors[number], "sort": "newest"}),
            ("listing, first page", {}),
            ("listing, last page", {"cursor": last_stored}),
            ("listing by crawl time, first page", {"sort": "newest"}),
            ("listing by crawl time, last page", {"sort": "newest", "cursor": last_by_time}),
        ]
        for name, parts in cases:
            matches[name].append(clock.time(name, partial(search, **parts)).total)
        scanned = clock.time(LIKE, partial(like, store, rare))
        matches[LIKE].append(len(scanned))
        if number % 2:  # A Chinese word is a substring to both, so the index must find all that LIKE does.
            found = finder.stretch(Query(rare), None, store.last_id()).rows
            assert {row.id for row in found if rare in row.title} == set(scanned)

    print(f"{'ms':38}{'runs':>6}{'matches':>12}{'median':>10}{'p95':>10}{'CPU median':>12}{'CPU p95':>10}")
    for name, wall in clock.wall.items():
        cpu = clock.cpu[name]
        print(
            f"{name:38}{len(wall):6}{statistics.median(matches[name]):12,.0f}"
            f"{1e3 * statistics.median(wall):10.1f}{1e3 * p95(wall):10.1f}"
            f"{1e3 * statistics.median(cpu):12.1f}{1e3 * p95(cpu):10.1f}"
        )
    for kind, times in (("wall", clock.wall), ("CPU", clock.cpu)):
        ratio = statistics.median(times[LIKE]) / p95(times[RARE])
        print(f"LIKE's median over the search's p95, rare words, {kind} time: {ratio:,.0f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--folder", help="keep the data here")
    steps = ["fill", "index", "query"]
    parser.add_argument("--steps", nargs="+", choices=steps, default=steps)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        config = Config({"DATA_DIR": options.folder or scratch, "STORE_URL": ""})
        with open_store(config) as store:
            if "fill" in options.steps and not store.last_id():
                Corpus().fill(store, options.rows)
            if "index" in options.steps:
                build_index(config, store)
            if "query" in options.steps:
                with Indexer(config, store.location) as indexer:
                    indexer.catch_up(store)
                    time_queries(store, indexer.snapshot, Corpus())


if __name__ == "__main__":
    main()
