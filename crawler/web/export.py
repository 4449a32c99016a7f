"""All of a search's results as a file, as the `export` command writes it, but with opaque ids."""

import io
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC
from typing import IO, Any

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from shardcrawl.crawler.web.backend import Backend
from shardcrawl.pipelines.errors import UnavailableError
from shardcrawl.pipelines.search.ids import Cursor
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.search.results import Finder
from shardcrawl.pipelines.store import Row, Store
from shardcrawl.pipelines.transfer.export import Filters, export
from shardcrawl.pipelines.transfer.sorting import Order

logger = logging.getLogger(__name__)

MEDIA_TYPES = {
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "csv": "text/csv",
    "jsonl": "application/x-ndjson",
}

_BATCH = 1000
_PIECE_BYTES = 64 << 10
_TURN_SECONDS = 30


@dataclass
class Sheet:
    """The options of the `export` command that a search does not have."""

    format: str
    columns: list[str]
    orders: list[Order]
    local_times: bool
    failing: bool
    versions: bool


class Exports:
    """Lets only WEB_EXPORTS run at once, each on a connection of its own, so that they slow no search."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._turns = anyio.Semaphore(backend.config.integer("WEB_EXPORTS", minimum=1))
        self._idle_seconds = backend.config.number("WEB_IDLE_SECONDS", minimum=0.1)

    def download(self, query: Query, sheet: Sheet) -> Response:
        self._backend.pool.check()

        def write(output: IO[bytes]) -> None:
            with Store(self._backend.config, read_only=True) as store:
                # The store answers a plain listing by itself, however far behind the index is.
                snapshot = (
                    self._backend.snapshot() if query.is_listing else self._backend.level_snapshot(store)
                )
                finder = Finder(store, snapshot)
                export(
                    store,
                    output,
                    # Without the byte order mark, Excel misreads Chinese.
                    "csv-bom" if sheet.format == "csv" else sheet.format,
                    Filters(zone=query.zone, versions=sheet.versions, failing=sheet.failing),
                    columns=sheet.columns,
                    orders=sheet.orders,
                    zone=query.zone if sheet.local_times or sheet.format == "xlsx" else UTC,
                    found=_rows(store, finder, query, sheet),
                    id_text=finder.ids.item_text,
                )

        return _Download(write, sheet.format, self._turns, self._idle_seconds)


def _rows(store: Store, finder: Finder, query: Query, sheet: Sheet) -> Iterator[list[Row]]:
    cursor: Cursor | None = None
    while True:
        rows, _, cursor = finder.stretch(query, cursor, _BATCH)
        if sheet.failing:
            rows = [row for row in rows if row.failures]
        if sheet.versions:
            rows = [version for row in rows for version in store.versions(row.post_id)]
        yield rows
        if cursor is None:
            return


class _Download(Response):
    """Sends what `write` writes, at the client's pace. An early failure can still set the status."""

    def __init__(
        self,
        write: Callable[[IO[bytes]], None],
        file_format: str,
        turns: anyio.Semaphore,
        idle_seconds: float,
    ) -> None:
        self.media_type = MEDIA_TYPES[file_format]
        self.background = None
        self.init_headers({"Content-Disposition": f'attachment; filename="items.{file_format}"'})
        self._write, self._turns, self._idle_seconds = write, turns, idle_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Waiting here holds no thread, so any number of clients may.
        with anyio.move_on_after(_TURN_SECONDS) as waiting:
            await self._turns.acquire()
        if waiting.cancelled_caught:
            raise UnavailableError("Too many exports are running. Try again later, or raise WEB_EXPORTS.")
        start = {"type": "http.response.start", "status": 200, "headers": self.raw_headers}
        client: Any = _Client(start, receive, send, self._idle_seconds)
        try:
            await anyio.to_thread.run_sync(self._write, client, abandon_on_cancel=True)
            await client.send_held(more=False)
        except ClientDisconnect:
            logger.info("An export was cut off: its client left, or stopped reading.")
        finally:
            self._turns.release()


class _Client(io.RawIOBase):
    """The answer's body, as a file that a thread can write to."""

    def __init__(self, start: Message, receive: Receive, send: Send, idle_seconds: float) -> None:
        self._unsent = [start]
        self._receive, self._send, self._idle_seconds = receive, send, idle_seconds
        self._held = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._held += data
        while len(self._held) >= _PIECE_BYTES:
            anyio.from_thread.run(self.send_held)
        return len(data)

    async def send_held(self, more: bool = True) -> None:
        piece = bytes(self._held[:_PIECE_BYTES])
        del self._held[:_PIECE_BYTES]
        messages = [*self._unsent, {"type": "http.response.body", "body": piece, "more_body": more}]
        self._unsent = []
        if await Request({"type": "http"}, self._receive).is_disconnected():
            raise ClientDisconnect
        with anyio.move_on_after(self._idle_seconds) as sending:
            for message in messages:
                await self._send(message)
        if sending.cancelled_caught:
            raise ClientDisconnect
