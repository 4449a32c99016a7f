"""All of a search's results as a file, in the columns of the `export` command, with opaque ids."""

import io
from collections.abc import Iterator
from functools import partial

from shardcrawl.crawler.web.backend import Backend
from shardcrawl.pipelines.search.ids import Cursor
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.search.results import Finder, Stretch
from shardcrawl.pipelines.store import Store
from shardcrawl.pipelines.transfer.columns import EXPORT_FIELDS
from shardcrawl.pipelines.transfer.writers import Batches, write_csv, write_csv_with_bom, write_jsonl

MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/x-ndjson"}

_BATCH = 5000


def export(backend: Backend, query: Query, file_format: str) -> Iterator[bytes]:
    """The file in chunks. A connection is held only while one is read, so a slow client blocks no one."""
    snapshot = backend.snapshot()

    def written(batches: Batches, first: bool) -> bytes:
        output = io.BytesIO()
        if file_format == "jsonl":
            write_jsonl(batches, output)
        else:  # Without the byte order mark, Excel misreads Chinese.
            (write_csv_with_bom if first else write_csv)(batches, output)
        has_header = file_format == "csv" and not first
        return output.getvalue().partition(b"\n")[2] if has_header else output.getvalue()

    def read(cursor: Cursor | None, store: Store) -> Stretch:
        return Finder(store, snapshot).stretch(query, cursor, _BATCH)

    cursor: Cursor | None = None
    while True:
        finder = backend.pool.ask(lambda store: Finder(store, snapshot))
        rows, _, rest = backend.pool.ask(partial(read, cursor), slow=True)
        cells = [
            [finder.ids.item_text(row.id) if name == "id" else getattr(row, name) for name in EXPORT_FIELDS]
            for row in rows
        ]
        yield written([cells], first=cursor is None)
        if rest is None:
            return
        cursor = rest
