"""The one HTTP client, on aiohttp. Crawls, the browser and single fetches all go through it.

Scrapy's own aiohttp handler resolves names where no guard can see them, and silently sends a request again
when a kept connection was closed, which a site sees as two hits with no gap.
"""

import asyncio
import ssl
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import aiohttp
from scrapy import Request, signals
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
from scrapy.settings import BaseSettings
from yarl import URL

from shardcrawl.crawler.download import header_bytes, limits, tls
from shardcrawl.crawler.download.lenient import MAX_HEAD_BYTES, LenientConnector
from shardcrawl.crawler.download.limits import PAGES_ONLY, TRUNCATE_AT, UNPACK, Skipped
from shardcrawl.crawler.download.permit import current_permit
from shardcrawl.pipelines.addresses import PrivateAddressError, Resolver, names_private_host
from shardcrawl.pipelines.config import hide_passwords
from shardcrawl.pipelines.hosts import origin_of

DOWNLOAD_ERRORS = (
    CannotResolveHostError,
    DownloadConnectionRefusedError,
    DownloadFailedError,
    DownloadTimeoutError,
    ResponseDataLossError,
    OSError,
)

_MAX_HEADERS = 1000
_LENIENT = "shardcrawl_lenient"  # A meta key, for a retry on a node that has not met the origin.
_MOST_LENIENT_ORIGINS = 10_000
_PROXY_WANTS_LOGIN = 407


class _Request(aiohttp.ClientRequest):
    async def send(self, conn: Any) -> aiohttp.ClientResponse:
        # Connecting can take long, and the node may have been frozen meanwhile.
        if permit := current_permit.get():
            permit.check_on_time()
        if conn.protocol.transport and not "".join(self.headers.values()).isascii():
            conn.protocol.transport = header_bytes.UnescapingTransport(conn.protocol)
        return await super().send(conn)


class HttpClient:
    """Sends a request once, and follows no redirect.

    `stopped_by` is told of each answer's headers and bytes, as Scrapy's signals are, and may end it.
    """

    def __init__(
        self, settings: BaseSettings, stopped_by: Callable[..., StopDownload | None] = lambda *_, **__: None
    ) -> None:
        self._settings = settings
        self._stopped_by = stopped_by
        self._max_size = settings.getint("DOWNLOAD_MAXSIZE")
        self._timeout_s = settings.getfloat("DOWNLOAD_TIMEOUT")
        self._sessions: dict[tuple[bool, bool], aiohttp.ClientSession] = {}
        self._lenient_origins: set[str] = set()  # Those that sent a malformed answer.

    async def fetch(self, request: Request, *, allow_private: bool) -> Response:
        """Raises `Skipped` at a limit, and one of `DOWNLOAD_ERRORS` otherwise."""
        timeout_s = request.meta.get("download_timeout", self._timeout_s)
        try:
            async with asyncio.timeout(timeout_s or None):
                started_at = time.monotonic()
                async with await self._send(request, allow_private) as answer:
                    request.meta["download_latency"] = time.monotonic() - started_at
                    if answer.status == _PROXY_WANTS_LOGIN:  # It says nothing of the page, or of robots.txt.
                        raise DownloadFailedError(_proxy_refusal(answer.status, answer.reason or ""))
                    return await self._read(answer, request)
        except PrivateAddressError:
            raise Skipped(limits.PRIVATE_ADDRESS) from None
        except TimeoutError as error:
            raise DownloadTimeoutError(f"no full answer within {timeout_s:g} s") from error
        except aiohttp.ClientConnectorDNSError as error:
            raise CannotResolveHostError(f"cannot find the host {error.host}") from error
        except aiohttp.ClientSSLError as error:
            cause = tls.describe_failure(f"{error.host}:{error.port}", error.__cause__ or error)
            raise DownloadFailedError(cause) from error
        except aiohttp.ClientConnectorError as error:
            raise DownloadConnectionRefusedError(f"cannot connect to {error.host}:{error.port}") from error
        except aiohttp.ClientResponseError as error:  # Its full text holds the request's headers.
            raise DownloadFailedError(self._after_bad_answer(error, request)) from None
        except aiohttp.ClientError as error:
            raise DownloadFailedError(hide_passwords(str(error)) or type(error).__name__) from error

    def is_lenient_with(self, url: str) -> bool:
        """Whether the origin has sent a malformed answer, so that its answers are now read leniently."""
        return bool(self._lenient_origins) and origin_of(url) in self._lenient_origins

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    def _after_bad_answer(self, error: aiohttp.ClientResponseError, request: Request) -> str:
        """Have the retry read leniently, and name the fault without the bytes, which may be a cookie."""
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return _proxy_refusal(error.status, error.message)
        if len(self._lenient_origins) >= _MOST_LENIENT_ORIGINS:
            self._lenient_origins.clear()
        self._lenient_origins.add(origin_of(request.url))
        request.meta[_LENIENT] = True
        return f"bad answer: {error.message.partition(':')[0]}"

    async def _send(self, request: Request, allow_private: bool) -> aiohttp.ClientResponse:
        url = URL(request.url, encoded=True)
        proxy = _proxy_of(request)
        if not allow_private and names_private_host(url.raw_host or ""):
            raise Skipped(limits.PRIVATE_ADDRESS)
        headers, proxy_headers = [], {}
        for name, values in request.headers.items():
            if name != b"Proxy-Authorization":
                headers += [(name.decode(), header_bytes.escape(value)) for value in values]
            elif proxy and url.scheme == "https":
                proxy_headers[name.decode()] = values[-1].decode()
            elif proxy:
                headers.append((name.decode(), values[-1].decode()))
        lenient = _LENIENT in request.meta or self.is_lenient_with(request.url)
        return await self._session(not (allow_private or proxy), lenient).request(
            request.method,
            url,
            data=request.body or None,
            headers=headers,
            allow_redirects=False,
            auto_decompress=UNPACK in request.meta,
            ssl=self._tls if url.scheme == "https" else True,
            proxy=proxy,
            proxy_headers=proxy_headers or None,
        )

    async def _read(self, answer: aiohttp.ClientResponse, request: Request) -> Response:
        meta = request.meta
        headers = Headers(answer.raw_headers)
        if answer.status >= 429 and (permit := current_permit.get()) and permit.hear:
            await permit.hear(request.url, answer.status, headers)
        if meta.get(UNPACK):
            headers.pop("Content-Encoding", None)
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
        stop = self._stopped_by(
            signals.headers_received, request=request, headers=headers, body_length=expected
        )
        try:
            while not stop and (chunk := await answer.content.readany()):
                sniff = pages_only and not chunks and b"Content-Encoding" not in headers
                if sniff and limits.start_is_not_a_page(chunk, request.url):
                    raise Skipped(limits.NOT_A_PAGE)
                chunks.append(chunk)
                size += len(chunk)
                if truncate_at and size >= truncate_at:
                    break
                if most and size > most:
                    raise Skipped(limits.TOO_LARGE)
                stop = self._stopped_by(signals.bytes_received, request=request, data=chunk)
        except aiohttp.ClientPayloadError as error:
            if meta.get("download_fail_on_dataloss", self._settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")):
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

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return tls.context_from(self._settings)

    def _session(self, guarded: bool, lenient: bool) -> aiohttp.ClientSession:
        """Guarded requests have a pool and a DNS cache of their own."""
        if (guarded, lenient) not in self._sessions:
            bind = self._settings["DOWNLOAD_BIND_ADDRESS"]
            # Under the five seconds after which Apache and Node close a connection.
            connector = LenientConnector if lenient else partial(aiohttp.TCPConnector, keepalive_timeout=4)
            session = self._sessions[guarded, lenient] = aiohttp.ClientSession(
                connector=connector(
                    limit=0,
                    resolver=Resolver(public_only=guarded),
                    ttl_dns_cache=300,
                    local_addr=(bind, 0) if isinstance(bind, str) else bind,
                ),
                request_class=_Request,
                cookie_jar=aiohttp.DummyCookieJar(),
                skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
                timeout=aiohttp.ClientTimeout(),
                max_line_size=MAX_HEAD_BYTES,
                max_field_size=MAX_HEAD_BYTES,
                max_headers=_MAX_HEADERS,
            )
            session._retry_connection = False  # There is no public way to stop the silent resend.
        return self._sessions[guarded, lenient]


def _proxy_of(request: Request) -> str | None:
    proxy: str | None = request.meta.get("proxy")
    if not proxy:
        return None
    scheme, _, address = proxy.rpartition("://")
    if scheme.lower() not in ("", "http", "https"):
        raise DownloadFailedError(
            f"the proxy {hide_passwords(proxy)} was refused: SOCKS and other kinds are not supported. "
            "Set http_proxy and https_proxy to an HTTP proxy, or unset all_proxy."
        )
    return f"{scheme or 'http'}://{address}"


def _proxy_refusal(status: int, reason: str) -> str:
    fix = ". Check the proxy's user name and password." if status == _PROXY_WANTS_LOGIN else ""
    return f"the proxy refused: {status} {reason}{fix}"
