"""Web sites on loopback that keep their own log. Host number n is 127.0.0.n, and all share a port."""

import asyncio
import contextlib
import html
import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.support.servers import free_port


@dataclass
class Reply:
    body: bytes | str = b""
    status: int = 200
    headers: dict = field(default_factory=dict)  # A list as a value repeats the header.
    wait_s: float = 0  # Before the first byte.
    until: Callable[[], object] = lambda: True  # The answer is held until this is true, and then waits.
    drip_s: float = 0  # Between chunks of `chunk` bytes.
    chunk: int = 64 * 1024
    reset: bool = False  # Drop the connection with no answer.


@dataclass
class Hit:
    host: str
    method: str
    path: str  # With its query.
    headers: dict  # Lower-case names.
    body: bytes
    began: float
    ended: float | None = None  # Just before the last byte was written.
    sent: int = 0


def page(title, author=None, links=(), head="", text="Some words about the matter, and then some more."):
    """A post if it has an author."""
    byline = f'<p class="byline">By <span class="author">{html.escape(author)}</span></p>' if author else ""
    meta = f'<meta name="author" content="{html.escape(author)}">' if author else ""
    content = f"<article><h1>{html.escape(title)}</h1>{byline}<p>{text}</p></article>" if author else ""
    anchors = "".join(f'<li><a href="{html.escape(link)}">{html.escape(link)}</a></li>' for link in links)
    return (
        f'<!doctype html><html><head><meta charset="utf-8"><title>{html.escape(title)}</title>'
        f"{meta}{head}</head>"
        f"<body>{content or f'<h1>{html.escape(title)}</h1>'}<ul>{anchors}</ul></body></html>"
    )


def post(number, links=()):
    return page(f"Post number {number}", f"Writer {'ABCDEFG'[hash_of(number) % 7]}", links)


def hash_of(value):
    return sum(str(value).encode())


def listing(links, title="Archive", head=""):
    return page(title, None, links, head)


def redirect(location, status=302, **headers):
    return Reply(status=status, headers={"Location": location} | headers)


class Site:
    """`pages` maps a path to its answer, or is a function of the `Hit`.

    An answer is text, bytes, a `Reply`, a function of the `Hit`, or None for a 404.
    """

    def __init__(self, pages=None, hosts=1, tls=None):
        self.pages = {} if pages is None else pages
        self.hosts = [f"127.0.0.{number}" for number in range(1, hosts + 1)]
        self.port = free_port()
        self.hits = []
        self._tls = tls

    def url(self, path="/", host=1):
        return f"{'https' if self._tls else 'http'}://127.0.0.{host}:{self.port}{path}"

    def paths(self, prefix="/"):
        """How often each path was asked for."""
        return Counter(hit.path for hit in list(self.hits) if hit.path.startswith(prefix))

    def gaps(self, host=1):
        """Seconds from the end of each answer, or its start if it has no end, to the host's next request."""
        hits = [hit for hit in list(self.hits) if hit.host == f"127.0.0.{host}"]
        return [after.began - (before.ended or before.began) for before, after in itertools.pairwise(hits)]

    def most_at_once(self, host=1):
        hits = [hit for hit in list(self.hits) if hit.host == f"127.0.0.{host}" and hit.ended]
        steps = sorted([(hit.began, 1) for hit in hits] + [(hit.ended, -1) for hit in hits])
        return max(itertools.accumulate(step for _, step in steps))

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._serve, self.hosts, self.port, ssl=self._tls, backlog=1024, limit=2**20)
        )
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        async def stop():
            self._server.close()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _serve(self, reader, writer):
        host = writer.get_extra_info("sockname")[0]
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            while True:
                first, *lines = (
                    (await reader.readuntil(b"\r\n\r\n")).decode(errors="replace").split("\r\n")[:-2]
                )
                headers = {
                    name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)
                }
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                hit = Hit(host, *first.split(" ")[:2], headers, body, time.monotonic())
                self.hits.append(hit)
                if not await self._answer(hit, writer):
                    break
        writer.transport.abort()

    async def _answer(self, hit, writer):
        reply = self.pages if callable(self.pages) else self.pages.get(hit.path)
        reply = reply(hit) if callable(reply) else reply
        if reply is None:
            reply = Reply("No such page", 404)
        elif not isinstance(reply, Reply):
            reply = Reply(reply)
        while not reply.until():
            await asyncio.sleep(0.02)
        if reply.wait_s:
            await asyncio.sleep(reply.wait_s)
        if reply.reset:
            return False
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)} | reply.headers
        head = f"HTTP/1.1 {reply.status} X\r\n" + "".join(
            f"{name}: {value}\r\n"
            for name, values in headers.items()
            for value in (values if isinstance(values, list) else [values])
        )
        data = f"{head}\r\n".encode() + (b"" if hit.method == "HEAD" else body)
        for start in range(0, len(data), reply.chunk):
            if start + reply.chunk >= len(data) and not writer.is_closing():
                hit.ended = time.monotonic()
            writer.write(data[start : start + reply.chunk])
            await writer.drain()
            hit.sent += min(reply.chunk, len(data) - start)
            if reply.drip_s and not hit.ended:
                await asyncio.sleep(reply.drip_s)
        return True
