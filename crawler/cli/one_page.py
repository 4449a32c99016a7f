"""Gets the one page that `extract` explains, from a file or from the web."""

import http.client
import time
import urllib.error
import urllib.request
from email.message import Message
from pathlib import Path
from typing import Any, NamedTuple

from shardcrawl.crawler.extract import Headers, NextRequest
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.urls import canonical, site_of
from shardcrawl.pipelines.errors import ConfigError, UnavailableError

MAX_REDIRECTS = 20


class Fetched(NamedTuple):
    body: bytes
    headers: Headers
    request: NextRequest  # The last one, after any redirects.


class FetchLimits(NamedTuple):
    bytes: int
    seconds: float
    user_agent: str


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        return None


def from_file(path: Path, url: str, most_bytes: int) -> Fetched:
    try:
        with path.open("rb") as file:
            body = file.read(most_bytes + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Give a saved page or a URL.") from None
    if len(body) > most_bytes:
        raise ConfigError(f"{path} is larger than {most_bytes:,} bytes. Raise DOWNLOAD_MAXSIZE.")
    is_html = path.suffix.lower() in (".html", ".htm")
    return Fetched(body, Headers("text/html" if is_html else ""), NextRequest(url))


def from_web(url: str, rule: SiteRule | None, limits: FetchLimits) -> Fetched:
    """Follows redirects within the site alone, so a page cannot send the request to a host nobody named."""
    request = NextRequest(url, rule.method, rule.body) if rule and url in rule.start else NextRequest(url)
    access = rule.access() if rule else None
    handlers: list[Any] = [_NoRedirects, urllib.request.HTTPCookieProcessor()]
    headers = {"User-Agent": limits.user_agent, "Accept": "text/html,*/*;q=0.8"}
    if rule and access:
        cookies = "; ".join(f"{name}={value}" for name, value in access.cookies.items())
        headers |= {"Content-Type": rule.content_type} if request.body else {}
        headers |= ({"Cookie": cookies} if cookies else {}) | access.headers
        if access.proxy:
            handlers.append(urllib.request.ProxyHandler({"http": access.proxy, "https": access.proxy}))
    opener = urllib.request.build_opener(*handlers)
    opener.addheaders = []
    wire = {name: value.encode().decode("latin-1") for name, value in headers.items()}
    for _ in range(MAX_REDIRECTS):
        asked = urllib.request.Request(
            request.url, request.body.encode() or None, wire, method=request.method
        )
        try:
            with opener.open(asked, timeout=limits.seconds) as reply:
                return Fetched(_body(reply, request.url, limits), _headers(reply.headers), request)
        except urllib.error.HTTPError as error:
            error.close()
            request = _redirected(request, error, rule)
        except (OSError, http.client.HTTPException, ValueError) as error:
            reason = getattr(error, "reason", None) or type(error).__name__
            raise UnavailableError(f"Cannot fetch {request.url}: {reason}. Check the address.") from None
    raise UnavailableError(f"{url} redirects more than {MAX_REDIRECTS} times. Check the address.")


def _redirected(request: NextRequest, error: urllib.error.HTTPError, rule: SiteRule | None) -> NextRequest:
    location = error.headers.get("Location", "").encode("latin-1", "replace").decode(errors="replace")
    target = canonical(location, request.url) if location and 300 <= error.code < 400 else None
    if target is None:
        raise UnavailableError(f"{request.url} answers {error.code}, so a crawl would store nothing from it.")
    if site_of(target) != site_of(request.url) and not (rule and rule.on_site(target)):
        raise ConfigError(f"{request.url} redirects to another site. If you trust it, extract {target}")
    return request._replace(url=target) if error.code in (307, 308) else NextRequest(target)


def _body(reply: http.client.HTTPResponse, url: str, limits: FetchLimits) -> bytes:
    deadline = time.monotonic() + limits.seconds
    body = bytearray()
    while chunk := reply.read1(65_536):
        body += chunk
        if len(body) > limits.bytes:
            raise ConfigError(f"{url} is larger than {limits.bytes:,} bytes. Raise DOWNLOAD_MAXSIZE.")
        if time.monotonic() > deadline:
            raise UnavailableError(f"{url} takes more than {limits.seconds:g} s. Raise DOWNLOAD_TIMEOUT.")
    return bytes(body)


def _headers(message: Message) -> Headers:
    names = ("Content-Type", "X-Robots-Tag", "Refresh", "Link")
    return Headers(*("\n".join(message.get_all(name, [])) for name in names))
