"""The one HTTP client, on aiohttp. Crawls, the browser and single fetches all go through it.

Scrapy's own aiohttp handler resolves names where no guard can see them, and silently sends a request again
when a kept connection was closed, which a site sees as two hits with no gap.
"""

import asyncio
import ssl
import time
from collections.abc import Callable
from functools import cached_property, lru_cache, partial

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

from shardcrawl.crawler.download import limits, sending, tls
from shardcrawl.crawler.download.lenient import LenientConnector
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

_LENIENT = "shardcrawl_lenient"  # A meta key, for a retry on a node that has not met the origin.
_MOST_LENIENT_ORIGINS = 10_000
_PROXY_WANTS_LOGIN = 407
_MOST_ROUTES = 2000
_NO_TIMEOUT = aiohttp.ClientTimeout()  # `fetch` has one for the whole download.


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
        self._pools: dict[tuple[bool, bool], aiohttp.TCPConnector] = {}
        self._route = lru_cache(_MOST_ROUTES)(self._new_route)
        self._lenient_origins: set[str] = set()  # Those that sent a malformed answer.

    async def fetch(self, request: Request, *, allow_private: bool) -> Response:
        """Raises `Skipped` at a limit, and one of `DOWNLOAD_ERRORS` otherwise."""
        timeout_s = request.meta.get("download_timeout", self._timeout_s)
        try:
            async with asyncio.timeout(timeout_s or None):
                return await self._fetch(request, allow_private)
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
        except aiohttp.ClientResponseError as error:  # From a proxy. Its full text holds the login.
            raise DownloadFailedError(_proxy_refusal(error.status, error.message.partition(":")[0])) from None
        except sending.BadAnswerError as error:
            self._be_lenient(request)
            raise DownloadFailedError(f"bad answer: {error}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise DownloadFailedError(hide_passwords(str(error)) or type(error).__name__) from error

    def is_lenient_with(self, url: str) -> bool:
        """Whether the origin has sent a malformed answer, so that its answers are now read leniently."""
        return bool(self._lenient_origins) and origin_of(url) in self._lenient_origins

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.close()

    def _be_lenient(self, request: Request) -> None:
        if len(self._lenient_origins) >= _MOST_LENIENT_ORIGINS:
            self._lenient_origins.clear()
        self._lenient_origins.add(origin_of(request.url))
        request.meta[_LENIENT] = True

    async def _fetch(self, request: Request, allow_private: bool) -> Response:
        started_at = time.monotonic()
        address, path = sending.split_url(request.url)
        proxy = _proxy_of(request)
        proxy_login = request.headers.get(b"Proxy-Authorization") if proxy else None
        route = self._route(address, proxy, proxy_login, allow_private)
        lenient = _LENIENT in request.meta or self.is_lenient_with(request.url)
        connection = await self._pool(not (allow_private or proxy), lenient).connect(route, [], _NO_TIMEOUT)
        try:
            data = sending.request_bytes(request, path, route, keep_alive=not lenient)
            # Connecting can take long, and the node may have been frozen meanwhile.
            if permit := current_permit.get():
                permit.check_on_time()
            answer = await sending.send(
                connection, data, has_body=request.method != "HEAD", unpack=UNPACK in request.meta
            )
            request.meta["download_latency"] = time.monotonic() - started_at
            response = await self._read(answer, request)
        except BaseException:
            connection.close()
            raise
        connection.release()
        return response

    def _new_route(
        self, address: str, proxy: str | None, proxy_login: bytes | None, allow_private: bool
    ) -> aiohttp.ClientRequest:
        """What aiohttp needs to know to connect. It is never sent."""
        url = URL(address, encoded=True)
        if not allow_private and names_private_host(url.raw_host or ""):
            raise Skipped(limits.PRIVATE_ADDRESS)
        try:
            proxy_url = URL(proxy) if proxy else None
        except ValueError:
            raise aiohttp.InvalidURL(str(proxy)) from None
        return aiohttp.ClientRequest(
            "GET",
            url,
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
            ssl=self._tls if url.scheme == "https" else True,
            proxy=proxy_url,
            proxy_headers={"Proxy-Authorization": proxy_login.decode()} if proxy_login else None,
        )

    async def _read(self, answer: sending.Answer, request: Request) -> Response:
        meta, head = request.meta, answer.head
        if head.code == _PROXY_WANTS_LOGIN:  # It says nothing of the page, or of robots.txt.
            raise DownloadFailedError(_proxy_refusal(head.code, head.reason))
        headers = Headers()
        for name, value in head.raw_headers:  # `Headers` would check the type of each.
            dict.setdefault(headers, name.title(), []).append(value)
        if head.code >= 429 and (permit := current_permit.get()) and permit.hear:
            await permit.hear(request.url, head.code, headers)
        if meta.get(UNPACK):
            headers.pop("Content-Encoding", None)
        length = head.headers.get("Content-Length", "")
        expected = int(length) if length.isascii() and length.isdigit() else None
        pages_only = meta.get(PAGES_ONLY) and 200 <= head.code < 300
        if pages_only and limits.type_is_not_a_page(head.headers.get("Content-Type", "")):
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
            while not stop and (chunk := await answer.body.readany()):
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
            head.code,
            body=body,
            flags=[*flags, "download_stopped"] if stop else flags,
            protocol=f"HTTP/{head.version.major}.{head.version.minor}",
        )
        response.headers = headers
        if stop and stop.fail:
            stop.response = response
            raise stop
        return response

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return tls.context_from(self._settings)

    def _pool(self, guarded: bool, lenient: bool) -> aiohttp.TCPConnector:
        """Guarded requests have a pool and a DNS cache of their own."""
        if (guarded, lenient) not in self._pools:
            bind = self._settings["DOWNLOAD_BIND_ADDRESS"]
            # Under the five seconds after which Apache and Node close a connection.
            connector = LenientConnector if lenient else partial(aiohttp.TCPConnector, keepalive_timeout=4)
            self._pools[guarded, lenient] = connector(
                limit=0,
                resolver=Resolver(public_only=guarded),
                ttl_dns_cache=300,
                local_addr=(bind, 0) if isinstance(bind, str) else bind,
            )
        return self._pools[guarded, lenient]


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
