"""Fetches a few pages outside any crawl, under a crawl's guards. `extract` and the web app use it."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from scrapy import Request
from scrapy.exceptions import DownloadTimeoutError
from scrapy.http import Response
from scrapy.settings import Settings, default_settings

from shardcrawl.crawler.download import limits
from shardcrawl.crawler.download.browser import (
    DRAWING,
    DRAWN_TYPE,
    RENDER,
    Drawing,
    RenderSettings,
    how_to_install,
)
from shardcrawl.crawler.download.client import DOWNLOAD_ERRORS, HttpClient
from shardcrawl.crawler.download.cookies import LazyCookiesMiddleware
from shardcrawl.crawler.download.paced import PacedClient, Terms, redirect_target
from shardcrawl.crawler.download.pages import Reader, ReadSettings, add_rule, page_headers, wants_browser
from shardcrawl.crawler.extract import Headers, NextRequest
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.urls import start_url
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError, UnavailableError
from shardcrawl.pipelines.hosts import site_of
from shardcrawl.settings import download, project

if TYPE_CHECKING:
    from shardcrawl.crawler.download.browser.renderer import Renderer

_SETTINGS = (
    "DOWNLOAD_MAXSIZE", "DOWNLOAD_TIMEOUT", "DOWNLOAD_TLS_MAX_VERSION", "DOWNLOAD_TLS_MIN_VERSION",
    "DOWNLOAD_VERIFY_CERTIFICATES", "DOWNLOADER_CLIENT_TLS_CIPHERS", "HTTPPROXY_ENABLED", "MAX_PAUSE_SECONDS",
    "ROBOTSTXT_OBEY", "ROBOTSTXT_USER_AGENT", "USER_AGENT", *filter(str.isupper, vars(download)),
)  # fmt: skip
_PRESSES = 3  # Enough to show that a list's controls work.
_FIXES = {
    limits.TOO_LARGE: "is too large. Raise DOWNLOAD_MAXSIZE.",
    limits.PRIVATE_ADDRESS: "has a private address. If it is yours, set ALLOW_PRIVATE_HOSTS=1.",
    limits.FORBIDDEN: "is forbidden by robots.txt, so a crawl would store nothing from it.",
}


class Fetched(NamedTuple):
    body: bytes
    headers: Headers
    request: NextRequest  # The last one, after any redirects.
    rendered: bool = False  # `body` is the page as a browser drew it. Pass this to `read` as `drawn`.
    drawing: Drawing | None = None  # All that the browser saw, or why the page got none that it needs.


def fetch_page(config: Config, url: str, rule: SiteRule | None = None, *, trusted: bool = False) -> Fetched:
    """Like `fetch_pages`, but it raises the error."""
    [result] = fetch_pages(config, [url], rule, trusted=trusted)
    if isinstance(result, ShardcrawlError):
        raise result
    return result


def fetch_pages(
    config: Config, urls: Iterable[str], rule: SiteRule | None = None, *, trusted: bool = False
) -> list[Fetched | ShardcrawlError]:
    """The page of each URL, or why there is none. It blocks, and needs a thread that runs no event loop.

    `trusted` lets the URLs' own hosts have private addresses, as a start URL does.
    """
    return asyncio.run(_Session(config, rule, trusted).fetch_all(urls))


class _Session:
    def __init__(self, config: Config, rule: SiteRule | None, trusted: bool) -> None:
        # A `Config` that no Scrapy command has made lacks the project's values for Scrapy's own settings.
        self._settings = Settings()
        self._settings.setmodule(project)
        self._settings.update({name: config.text(name) for name in _SETTINGS if config.text(name)}, "cmdline")
        self._config = Config.from_settings(self._settings)
        self._mode = rule.render if rule and rule.render else RenderSettings.from_config(config).mode
        self._renderer: Renderer | None = None
        self._rule = rule
        self._trusted = trusted
        self._delay_s = rule.delay if rule and rule.delay is not None else config.number("DOWNLOAD_DELAY")
        self._cookies = LazyCookiesMiddleware()
        self._client = HttpClient(self._settings)
        self._paced = PacedClient(self._client, self._settings)

    async def fetch_all(self, urls: Iterable[str]) -> list[Fetched | ShardcrawlError]:
        results: list[Fetched | ShardcrawlError] = []
        try:
            for url in urls:
                try:
                    results.append(await self._fetch(start_url(url)))
                except ShardcrawlError as error:
                    results.append(error)
        finally:
            if self._renderer:
                await self._renderer.close()
            await self._client.close()
        return results

    async def _fetch(self, url: str) -> Fetched:
        """Redirects are followed within the site alone, so no request goes to a host that nobody named."""
        rule = self._rule
        asked = NextRequest(url, rule.method, rule.body) if rule and url in rule.start else NextRequest(url)
        terms = Terms(self._delay_s, site_of(url) if self._trusted else None, self._add_headers)
        for _ in range(1 + default_settings.REDIRECT_MAX_TIMES):
            request = Request(asked.url, method=asked.method, body=asked.body, meta={"verbatim_url": True})
            response = await self._send(request, terms)
            self._cookies.process_response(request, response)
            if response.status < 300:
                return await self._drawn_if_needed(asked, request, response)
            target = redirect_target(response)
            if target is None:
                raise UnavailableError(
                    f"{asked.url} answers {response.status}, so a crawl would store nothing from it."
                )
            if site_of(target) != site_of(asked.url) and not (rule and rule.on_site(target)):
                raise ConfigError(f"{asked.url} redirects to another site. If you trust it, give {target}")
            asked = asked._replace(url=target) if response.status in (307, 308) else NextRequest(target)
        raise UnavailableError(f"{url} redirects without end. Check the address.")

    async def _drawn_if_needed(self, asked: NextRequest, request: Request, response: Response) -> Fetched:
        plain = Fetched(response.body, page_headers(response), asked)
        reader = Reader(ReadSettings.from_config(self._config), asked, plain.headers, self._rule)
        if self._mode == "never" or not wants_browser(reader.plain(plain.body), self._mode):
            return plain
        if to_install := how_to_install(self._config):
            return plain._replace(drawing=Drawing(trouble=f"it needs a browser. {to_install}".rstrip(".")))
        from shardcrawl.crawler.download.browser.renderer import Renderer

        self._renderer = self._renderer or Renderer(self._config, self._paced)
        request.meta[RENDER] = _PRESSES
        answer = await self._renderer.draw(request, response, self._delay_s, named=self._trusted)
        drawing: Drawing = request.meta.get(DRAWING) or Drawing(trouble=f"its site answers {answer.status}")
        if not drawing.snapshots:
            return plain._replace(drawing=drawing)
        url, body = drawing.snapshots[0]
        return Fetched(
            body, plain.headers._replace(content_type=DRAWN_TYPE), asked._replace(url=url), True, drawing
        )

    async def _send(self, request: Request, terms: Terms) -> Response:
        try:
            return await self._paced.fetch(request, terms)
        except limits.Skipped as error:
            raise ConfigError(f"{request.url} {_FIXES[str(error)]}") from None
        except DownloadTimeoutError as error:
            raise UnavailableError(f"Cannot fetch {request.url}: {error}. Raise DOWNLOAD_TIMEOUT.") from None
        except DOWNLOAD_ERRORS as error:
            cause = str(error) if str(error).endswith(".") else f"{error}. Check the address."
            raise UnavailableError(f"Cannot fetch {request.url}: {cause}") from None

    def _add_headers(self, request: Request) -> None:
        request.headers.update(project.DEFAULT_REQUEST_HEADERS | {"User-Agent": self._settings["USER_AGENT"]})
        if self._rule:
            add_rule(request, self._rule, self._rule.access())
        self._cookies.process_request(request)
