"""Records, and checks on a store, that the store's tests share."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shardcrawl.pipelines.items import PageItem
from shardcrawl.pipelines.store import Record
from shardcrawl.pipelines.store.verify import verify
from tests.support.servers import find_program


def post(number, **fields):
    return Record.create(f"第{number}篇", f"作者{number % 7}", f"https://example.org/{number}", **fields)


def posts(first, last):
    return [post(number) for number in range(first, last + 1)]


def page(title, path, published=None, site="https://a.example", fetched="", author="Ann", **more):
    """What a spider read on a post's own page. With `fetched`, `path` is the page's canonical link."""
    fields = {"title": title, "author": author, "url": site + path, "published_at": published}
    return Record.from_item(PageItem(fields, fetched_url=site + (fetched or path), **more))


def assert_holds_exactly(store, records):
    rows = list(store.scan())
    assert [row.id for row in rows] == list(range(1, len(records) + 1))
    assert {row.key for row in rows} == {record.key for record in records}
    assert verify(store).problems == []


def in_threads(work, count):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


class Backup:
    """A backup of a store, made with the programs that the manual names."""

    def __init__(self, store, folder):
        self.database = store.database
        self.path = Path(folder) / "backup"
        if self.database.dialect == "sqlite":
            self.database.execute("VACUUM INTO ?", [str(self.path)])
        else:
            options = "--single-transaction", "--hex-blob", f"--result-file={self.path}"
            self._client("mariadb-dump", *options)

    def restore(self, *, over=False):
        """With `over`, tables that are newer than a MySQL dump stay in place."""
        if self.database.dialect == "sqlite":
            for suffix in ("", "-wal", "-shm"):
                Path(self.database.location + suffix).unlink(missing_ok=True)
            shutil.copy(self.path, self.database.location)
            return
        name = self.database.url.database
        empty = "" if over else f"DROP DATABASE {name}; CREATE DATABASE {name}; USE {name};\n"
        self._client("mariadb", input=empty.encode() + self.path.read_bytes())

    def _client(self, program, *options, input=None):
        url = self.database.url
        login = f"--host={url.host}", f"--port={url.port}", f"--user={url.user}", f"--password={url.password}"
        command = [find_program(program, "mariadb-client"), "--no-defaults", *login, *options, url.database]
        done = subprocess.run(command, input=input, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
