"""The download handler for http and https, on aiohttp.

Scrapy's own aiohttp handler resolves names where no guard can see them, and silently sends a request again
when a kept connection was closed, which a site sees as two hits with no gap.
"""

import asyncio
import socket
import ssl
import time
from functools import cached_property, partial
from typing import Any, Self

import aiohttp
from aiohttp.abc import ResolveResult
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import (
    CannotResolveHostError,
    DownloadConnectionRefusedError,
    DownloadFailedError,
    DownloadTimeoutError,
    ResponseDataLossError,
    StopDownload,
)
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from twisted.python.failure import Failure
from yarl import URL

from shardcrawl.crawler.download import limits
from shardcrawl.crawler.download.lenient import MAX_HEAD_BYTES, LenientConnector
from shardcrawl.crawler.download.limits import PAGES_ONLY, TRUNCATE_AT, Skipped
from shardcrawl.crawler.node.job import current_job
from shardcrawl.pipelines.config import Config, hide_passwords
from shardcrawl.pipelines.hosts import origin_of

_MAX_HEADERS = 1000
_LENIENT = "shardcrawl_lenient"  # A meta key, for a retry on a node that has not met the origin.
_MOST_LENIENT_ORIGINS = 10_000
_OP_LEGACY_SERVER_CONNECT = 0x4  # The ssl module names it from Python 3.12.


class _PublicResolver(aiohttp.ThreadedResolver):
    """The addresses checked are the ones connected to, so a second DNS answer cannot slip past."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        public = [
            each for each in await super().resolve(host, port, family) if not limits.is_private(each["host"])
        ]
        if not public:
            raise Skipped(limits.PRIVATE_ADDRESS)
        return public


class _OnTimeRequest(aiohttp.ClientRequest):
    async def send(self, conn: Any) -> aiohttp.ClientResponse:
        # Connecting can take long, and the node may have been frozen meanwhile.
        if job := current_job.get():
            job.check_on_time()
        return await super().send(conn)


class HttpHandler:
    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        settings = crawler.settings
        self._crawler = crawler
        self._allow_private = Config.from_settings(settings).flag("ALLOW_PRIVATE_HOSTS")
        self._max_size = settings.getint("DOWNLOAD_MAXSIZE")
        self._timeout_s = settings.getfloat("DOWNLOAD_TIMEOUT")
        self._sessions: dict[tuple[bool, bool], aiohttp.ClientSession] = {}
        self._lenient_origins: set[str] = set()  # Those that sent a malformed answer.

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def download_request(self, request: Request) -> Response:
        timeout_s = request.meta.get("download_timeout", self._timeout_s)
        try:
            async with asyncio.timeout(timeout_s or None):
                started_at = time.monotonic()
                async with await self._send(request) as answer:
                    request.meta["download_latency"] = time.monotonic() - started_at
                    return await self._read(answer, request)
        except TimeoutError as error:
            raise DownloadTimeoutError(f"no full answer within {timeout_s:g} s") from error
        except aiohttp.ClientConnectorDNSError as error:
            raise CannotResolveHostError(f"cannot find the host {error.host}") from error
        except aiohttp.ClientSSLError as error:
            raise DownloadFailedError(
                f"TLS with {error.host}:{error.port} failed: {error.os_error}"
            ) from error
        except aiohttp.ClientConnectorError as error:
            raise DownloadConnectionRefusedError(f"cannot connect to {error.host}:{error.port}") from error
        except aiohttp.ClientResponseError as error:  # Its full text holds the request's headers.
            raise DownloadFailedError(self._after_bad_answer(error, request)) from None
        except aiohttp.ClientError as error:
            raise DownloadFailedError(hide_passwords(str(error)) or type(error).__name__) from error

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    def _after_bad_answer(self, error: aiohttp.ClientResponseError, request: Request) -> str:
        """Have the retry read leniently, and name the fault without the bytes, which may be a cookie."""
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return f"the proxy refused: {error.status} {error.message}"
        if len(self._lenient_origins) >= _MOST_LENIENT_ORIGINS:
            self._lenient_origins.clear()
        self._lenient_origins.add(origin_of(request.url))
        request.meta[_LENIENT] = True
        return f"bad answer: {error.message.partition(':')[0]}"

    async def _send(self, request: Request) -> aiohttp.ClientResponse:
        url = URL(request.url, encoded=True)
        proxy = request.meta.get("proxy")
        # A request outside a lease was typed by the user, as in `scrapy fetch`.
        guarded = not self._allow_private and (job := current_job.get()) is not None and not job.allow_private
        host = (url.raw_host or "").rstrip(".")
        if guarded and (limits.is_private(host) or (proxy and host.rpartition(".")[2] == "localhost")):
            raise Skipped(limits.PRIVATE_ADDRESS)
        headers, proxy_headers = [], {}
        for name, values in request.headers.items():
            if name != b"Proxy-Authorization":
                headers += [(name.decode(), value.decode(errors="replace")) for value in values]
            elif proxy and url.scheme == "https":
                proxy_headers[name.decode()] = values[-1].decode()
            elif proxy:
                headers.append((name.decode(), values[-1].decode()))
        lenient = _LENIENT in request.meta or (
            bool(self._lenient_origins) and origin_of(request.url) in self._lenient_origins
        )
        return await self._session(guarded and not proxy, lenient).request(
            request.method,
            url,
            data=request.body or None,
            headers=headers,
            allow_redirects=False,
            ssl=self._tls if url.scheme == "https" else True,
            proxy=proxy if not proxy or "://" in proxy else f"http://{proxy}",
            proxy_headers=proxy_headers or None,
        )

    async def _read(self, answer: aiohttp.ClientResponse, request: Request) -> Response:
        meta = request.meta
        headers = Headers(answer.raw_headers)
        length = answer.headers.get("Content-Length", "")
        expected = int(length) if length.isascii() and length.isdigit() else None
        pages_only = meta.get(PAGES_ONLY) and 200 <= answer.status < 300
        if pages_only and limits.type_is_not_a_page(answer.headers.get("Content-Type", "")):
            raise Skipped(limits.NOT_A_PAGE)
        truncate_at = meta.get(TRUNCATE_AT)
        most = 0 if truncate_at else meta.get("download_maxsize", self._max_size)
        if most and (expected or 0) > most:
            raise Skipped(limits.TOO_LARGE)
        chunks: list[bytes] = []
        size, flags = 0, []
        stop = self._stopped_by(signals.headers_received, request, headers=headers, body_length=expected)
        try:
            while not stop and (chunk := await answer.content.readany()):
                sniff = pages_only and not chunks and "Content-Encoding" not in answer.headers
                if sniff and limits.start_is_not_a_page(chunk, request.url):
                    raise Skipped(limits.NOT_A_PAGE)
                chunks.append(chunk)
                size += len(chunk)
                if truncate_at and size >= truncate_at:
                    break
                if most and size > most:
                    raise Skipped(limits.TOO_LARGE)
                stop = self._stopped_by(signals.bytes_received, request, data=chunk)
        except aiohttp.ClientPayloadError as error:
            if meta.get(
                "download_fail_on_dataloss", self._crawler.settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
            ):
                raise ResponseDataLossError("the answer was cut short") from error
            flags.append("dataloss")
        body = b"".join(chunks)
        response = responsetypes.from_args(headers=headers, url=request.url, body=body)(
            request.url,
            answer.status,
            headers,
            body,
            flags=[*flags, "download_stopped"] if stop else flags,
            protocol=f"HTTP/{answer.version.major}.{answer.version.minor}" if answer.version else None,
        )
        if stop and stop.fail:
            stop.response = response
            raise stop
        return response

    def _stopped_by(self, signal: object, request: Request, **arguments: Any) -> StopDownload | None:
        crawler = self._crawler
        for _, result in crawler.signals.send_catch_log(
            signal, request=request, spider=crawler.spider, **arguments
        ):
            if isinstance(result, Failure) and isinstance(result.value, StopDownload):
                return result.value
        return None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        from scrapy.utils.ssl import _make_ssl_context

        context = _make_ssl_context(self._crawler.settings)
        # OpenSSL 3 refuses servers that lack RFC 5746. Browsers and Scrapy's default handler take them.
        context.options |= _OP_LEGACY_SERVER_CONNECT
        return context

    def _session(self, guarded: bool, lenient: bool) -> aiohttp.ClientSession:
        """Guarded requests have a pool and a DNS cache of their own."""
        if (guarded, lenient) not in self._sessions:
            bind = self._crawler.settings["DOWNLOAD_BIND_ADDRESS"]
            # Under the five seconds after which Apache and Node close a connection.
            connector = LenientConnector if lenient else partial(aiohttp.TCPConnector, keepalive_timeout=4)
            session = self._sessions[guarded, lenient] = aiohttp.ClientSession(
                connector=connector(
                    limit=0,
                    resolver=_PublicResolver() if guarded else aiohttp.ThreadedResolver(),
                    ttl_dns_cache=300,
                    local_addr=(bind, 0) if isinstance(bind, str) else bind,
                ),
                request_class=_OnTimeRequest,
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
                timeout=aiohttp.ClientTimeout(),
                max_line_size=MAX_HEAD_BYTES,
                max_field_size=MAX_HEAD_BYTES,
                max_headers=_MAX_HEADERS,
            )
            session._retry_connection = False
        return self._sessions[guarded, lenient]
