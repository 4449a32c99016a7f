"""How fast `load` and `export` are, and how much memory they take, as whole processes.

    python -m benchmarks.transfer --rows 1000000

The peer for `load` is the script that one would write instead: the `csv` module, an MD5, and INSERT IGNORE
in batches into one table with a unique index. It checks nothing, cleans nothing and cannot resume.
"""

import argparse
import csv
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import pymysql

from shardcrawl.pipelines.store.mysql_url import MysqlUrl
from tests.support.servers import MysqlServer

ROOT = Path(__file__).resolve().parents[1]
PEER_TABLE = (
    "CREATE TABLE posts (id BIGINT AUTO_INCREMENT PRIMARY KEY, title TEXT, username TEXT, url TEXT, "
    "crawled_at DATETIME, is_valid BOOL, splitmd5 INT, md5 CHAR(16), UNIQUE (splitmd5, md5)) CHARSET utf8mb4"
)


def write_rows(path: Path, count: int) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(("id", "标题", "username", "链接", "采集时间", "是否有效"))
        for n in range(1, count + 1):
            title = f"第{n}篇：数据库分表与去重的实践" + (", part two" if n % 10 == 0 else "")
            moment = f"2024-03-{n % 28 + 1:02} {n % 24:02}:{n % 60:02}:00"
            writer.writerow((n, title, f"作者{n % 5000}", f"https://s{n % 200}.example.org/p/{n}", moment, 1))


def peer_load(path: str, url: str) -> None:
    at = MysqlUrl.parse(url)
    connection = pymysql.connect(
        host=at.host, port=at.port, user=at.user, password=at.password, database=at.database
    )
    with connection, connection.cursor() as cursor, open(path, newline="", encoding="utf-8") as file:
        cursor.execute(PEER_TABLE)
        rows = islice(csv.reader(file), 1, None)
        while batch := list(islice(rows, 2000)):
            digests = [hashlib.md5((row[1] + row[2]).encode()).hexdigest() for row in batch]
            values = [(*row, int(md5[:4], 16), md5[8:24]) for row, md5 in zip(batch, digests, strict=True)]
            cursor.executemany("INSERT IGNORE INTO posts VALUES (%s, %s, %s, %s, %s, %s, %s, %s)", values)
            connection.commit()


def measure(label: str, rows: int, folder: Path, server: MysqlServer, *args: str) -> None:
    began, server_cpu = time.monotonic(), server.cpu_seconds()
    with (folder / "log").open("wb") as log:
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("SHARDCRAWL_")
        }
        environment["PYTHONPATH"] = str(ROOT)
        process = subprocess.Popen(
            [sys.executable, "-m", *args], cwd=folder, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "log").read_text())
    wall, cpu = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    server_cpu = server.cpu_seconds() - server_cpu
    print(
        f"| {label} | {wall:.1f} | {cpu:.1f} | {server_cpu:.1f} | {rows / (cpu + server_cpu):,.0f} "
        f"| {usage.ru_maxrss / 1024:.0f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        peer_load(*options.peer)
        return
    with tempfile.TemporaryDirectory() as name, MysqlServer("--innodb-buffer-pool-size=512M") as server:
        folder, old = Path(name), server.new_database()
        write_rows(folder / "rows.csv", options.rows)

        def ours(label: str, *args: str) -> None:
            measure(label, options.rows, folder, server, "shardcrawl.crawler.cli", *args)

        print(f"| {options.rows:,} rows | Wall s | CPU s | Server CPU s | Rows a CPU second | Peak MB |")
        print("|---|---|---|---|---|---|")
        peer = ("benchmarks.transfer", "--peer", "rows.csv", old)
        measure("Plain script: CSV to one MariaDB table", options.rows, folder, server, *peer)
        ours("load: CSV to MariaDB", "load", "rows.csv", "-s", f"STORE_URL={server.new_database()}")
        target = f"STORE_URL={server.new_database()}"
        ours("load: MariaDB table to MariaDB", "load", old, "--table", "posts", "-s", target)
        ours("load: CSV to SQLite", "load", "rows.csv")
        ours("load: the same file again", "load", "rows.csv")
        for format in ("jsonl", "csv", "parquet"):
            ours(f"export: SQLite to {format}", "export", "-o", f"out.{format}")
        for format in ("jsonl", "parquet"):
            ours(f"load: {format} to SQLite", "load", f"out.{format}", "-s", f"DATA_DIR={format}")


if __name__ == "__main__":
    main()
