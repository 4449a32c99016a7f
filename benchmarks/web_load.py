"""Many clients at once against `serve`, on MariaDB and Redis, while rows keep arriving.

python -m benchmarks.web_load --clients 100 --seconds 60
python -m benchmarks.web_load --clients 1 --exports 20 --idle 60
python -m benchmarks.web_load --clients 1 --sites 100000
"""

import argparse
import asyncio
import random
import re
import resource
import socket
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from urllib.parse import quote

import httpx

from benchmarks.search import p95
from benchmarks.search_corpus import Corpus
from shardcrawl.crawler.sites import NewSite, Sites
from shardcrawl.pipelines import trends
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.search.ids import Ids
from shardcrawl.pipelines.search.indexer import Indexer
from shardcrawl.pipelines.store import Record, Store, open_store
from tests.support.cli import Cli
from tests.support.servers import MysqlServer, RedisServer, wait_until

ROWS_A_SECOND = 20
EXPORT = b"GET /api/export?sort=newest HTTP/1.0\r\n\r\n"


def path_maker(corpus: Corpus, store: Store) -> Callable[[], str]:
    draw, ids, rows = random.Random(3), Ids(store.secret), store.last_id()

    def path() -> str:
        word = quote(draw.choice((corpus.english, corpus.chinese))[int(20_000 ** draw.random())])
        return draw.choice(
            [
                f"/?q={word}",
                f"/?q={word}&valid=1&sort=newest",
                f"/api/items?q={word}",
                f"/api/items?q={word}&host={draw.choice(corpus.hosts[:20])}",
                "/",
                f"/items/{ids.item_text(draw.randint(1, rows))}",
                f"/author?name={quote(draw.choice(corpus.authors[:20]))}",
                f"/api/lookup?title={word}&author=nobody",
                "/latest",
                "/dashboard",
                "/trends?window=all",
            ]
        )

    return path


def site_path_maker(store: Store, count: int) -> Callable[[], str]:
    Sites(store).add(NewSite.at(f"s{n}.example", f"Blog {n}", [f"group{n % 200}"]) for n in range(count))
    draw = random.Random(3)

    def path() -> str:
        n = draw.randrange(count)
        queries = ["", f"sort=name&offset={n}", f"search={n}", f"group=group{n % 200}"]
        return f"/sites?{draw.choice(queries)}"

    return path


class Load:
    def __init__(self, port: int, seconds: float) -> None:
        self.port = port
        self.end = time.monotonic() + seconds
        self.times: list[float] = []
        self.errors: Counter[str] = Counter()
        self.most_connections = 0

    async def client(self, path: Callable[[], str]) -> None:
        """One kept-alive connection that asks again as soon as it has its answer."""
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            while (start := time.monotonic()) < self.end:
                writer.write(f"GET {path()} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
                async with asyncio.timeout(30):
                    head = await reader.readuntil(b"\r\n\r\n")
                    length = re.search(rb"content-length: (\d+)", head)
                    body = await reader.readexactly(int(length[1]) if length else 0)
                self.times.append(time.monotonic() - start)
                if not head.startswith(b"HTTP/1.1 200"):
                    self.errors[head.split(b"\r\n")[0].decode()] += 1
                elif b'role="alert"><strong>' in body:
                    self.errors["the page reports an outage"] += 1
            writer.close()
        except (OSError, EOFError) as error:
            self.errors[repr(error)] += 1

    async def exporter(self, reads: bool) -> None:
        """Exports every row, again and again. One that never reads only holds its connection."""
        with socket.socket() as idle:
            idle.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            if not reads:
                idle.connect(("127.0.0.1", self.port))
                idle.sendall(EXPORT)
                await asyncio.sleep(self.end - time.monotonic())
        while time.monotonic() < self.end:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            writer.write(EXPORT)
            while time.monotonic() < self.end and await reader.read(1 << 20):
                pass
            writer.close()

    def write_and_watch(self, store: Store) -> None:
        """Counts every connection to the database but this one, which is the benchmark's own."""
        sql = "SELECT COUNT(*) - 1 FROM information_schema.processlist WHERE db = DATABASE()"
        while time.monotonic() < self.end:
            first = store.last_id()
            records = (Record.create(f"Fresh post {first + n}", "writer") for n in range(ROWS_A_SECOND // 4))
            store.add(list(filter(None, records)))
            self.most_connections = max(self.most_connections, store.database.query(sql)[0][0])
            time.sleep(0.25)

    async def run(
        self, path: Callable[[], str], store: Store, clients: int, exports: int = 0, idle: int = 0
    ) -> None:
        writing = asyncio.to_thread(self.write_and_watch, store)
        exporting = map(self.exporter, [True] * exports + [False] * idle)
        await asyncio.gather(writing, *exporting, *(self.client(path) for _ in range(clients)))

    def waits(self) -> str:
        if len(self.times) < 2:
            return "too few answers to time: give more --seconds"
        return f"median {1e3 * statistics.median(self.times):.0f} ms, p95 {1e3 * p95(self.times):.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--clients", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--exports", type=int, default=0, help="further clients that export all the time")
    parser.add_argument("--idle", type=int, default=0, help="further clients that never read their export")
    parser.add_argument("--sites", type=int, default=0, help="list this many, and ask only for their pages")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, MysqlServer() as mysql, RedisServer() as redis:
        settings = {
            "DATA_DIR": folder,
            "STORE_URL": mysql.new_database(),
            "REDIS_URL": redis.url,
            "SHARD_SIZE": options.rows // 4,
        }
        config, corpus = Config(settings), Corpus()
        with open_store(config) as store, Cli(folder, **settings) as cli:
            corpus.fill(store, options.rows)
            trends.update(store, config)
            with Indexer(config, store.location) as indexer:
                indexer.catch_up(store)
            path = site_path_maker(store, options.sites) if options.sites else path_maker(corpus, store)
            server = cli.start("serve", "--port", "0")
            port = wait_until(lambda: re.search(r":(\d+)/", server.stdout), what="serve")[1]
            if options.exports or options.idle:
                alone = Load(int(port), options.seconds)
                asyncio.run(alone.run(path, store, options.clients))
                print(f"with no export: {alone.waits()}")
            load = Load(int(port), options.seconds)
            asyncio.run(load.run(path, store, options.clients, options.exports, options.idle))
            found = httpx.get(f"http://127.0.0.1:{port}/api/items?q=fresh", trust_env=False, timeout=60)
            behind = found.json()["unindexed"]
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            server.kill()
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    count = len(load.times)
    print(f"{options.clients} clients, {options.seconds:g} s, {options.rows:,} rows")
    print(f"{count:,} answers: {count / options.seconds:.0f} a second, {count / cpu:.0f} per CPU s of serve")
    print(load.waits())
    print(f"errors: {load.errors.total()} {dict(load.errors) or ''}")
    print(f"most database connections: {load.most_connections}")
    print(f"rows not yet indexed at the end: {behind}")
    raise SystemExit(bool(load.errors))


if __name__ == "__main__":
    main()
