"""Draws a downloaded page, within limits of time and memory."""

import asyncio
import contextlib
import time
from functools import partial

from cachetools import TTLCache
from playwright.async_api import Error
from scrapy import Request
from scrapy.http import Response

from shardcrawl.crawler.download import header_bytes
from shardcrawl.crawler.download.browser import DRAWING, RENDER, Drawing, RenderSettings, chromium_path
from shardcrawl.crawler.download.browser.chromium import BrowserStartError, Chromium, Tab
from shardcrawl.crawler.download.browser.explorer import Explorer
from shardcrawl.crawler.download.browser.traffic import Traffic
from shardcrawl.crawler.download.paced import PacedClient, Terms
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.hosts import bare_host, origin_of, site_of

_SCRIPT_BYTES = 64 * 1024 * 1024
_SCRIPT_TTL_S = 3600
_LAST_LOOK_S = 3
_OF_THE_PAGE_ALONE = (b"Accept", b"Accept-Encoding", b"Cookie", b"Content-Type", b"Referer")


class Renderer:
    def __init__(self, config: Config, client: PacedClient) -> None:
        self._client = client
        settings = RenderSettings.from_config(config)
        self._step_s = settings.timeout_s
        self._whole_s = config.number("MAX_LEASE_SECONDS") * 2 / 3
        self._max_chars = config.integer("DOWNLOAD_MAXSIZE") or 2**30
        self._max_memory_mb = settings.max_memory_mb
        self._chromium = Chromium(
            chromium_path(config) or "chromium",
            config.text("USER_AGENT"),
            settings.tabs,
            self._max_memory_mb * 2**20,
        )
        self._start_error = ""
        self._scripts: TTLCache[tuple[str, str], Response] = TTLCache(
            _SCRIPT_BYTES, _SCRIPT_TTL_S, getsizeof=lambda script: len(script.body) + 1000
        )

    async def draw(self, request: Request, response: Response, delay_s: float, *, named: bool) -> Response:
        """Leave a `Drawing` in the request's meta, and return the response that stands for the download.

        `named` says that the page's site may have a private address.
        """
        drawing = Drawing(trouble=self._start_error)
        site = site_of(request.url)
        terms = Terms(
            delay_s, site if named else None, partial(_add_headers_of, request), bare_host(request.url)
        )
        began_at, refusal = time.monotonic(), None
        try:
            if not self._start_error:
                async with asyncio.timeout(self._whole_s), self._chromium.tab(site) as tab:
                    refusal = await self._draw_in(tab, request, response, terms, drawing)
        except BrowserStartError as error:
            drawing.trouble = self._start_error = str(error)
        except TimeoutError:
            drawing.trouble = "drawing it took two thirds of MAX_LEASE_SECONDS"
            drawing.worth_retry = not drawing.snapshots
        except Exception as error:
            # Playwright raises a bare Exception when its driver has died, and a page can spoil any result.
            drawing.worth_retry = self._chromium.killed_at < began_at
            if drawing.worth_retry:
                drawing.trouble = f"the browser failed: {str(error).partition(chr(10))[0][:200]}"
            else:
                drawing.trouble = f"it takes more than {self._max_memory_mb} MB (RENDER_MAX_MEMORY_MB)"
        if refusal:
            return refusal.replace(url=response.url)
        request.meta[DRAWING] = drawing
        # What a script draws changes while the page itself does not.
        for validator in (b"ETag", b"Last-Modified"):
            response.headers.pop(validator, None)
        return response

    async def close(self) -> None:
        await self._chromium.close()

    async def _draw_in(
        self, tab: Tab, request: Request, response: Response, terms: Terms, drawing: Drawing
    ) -> Response | None:
        """Returns the site's answer if it told the page to wait."""
        loop = asyncio.get_running_loop()
        deadline = asyncio.timeout(self._step_s)

        def extend(until: float) -> None:
            with contextlib.suppress(RuntimeError):  # It has passed.
                deadline.reschedule(max(until, deadline.when() or 0))

        async def fetch(subrequest: Request, is_script: bool) -> Response:
            key = (tab.site, subrequest.url)
            if is_script and (script := self._scripts.get(key)):
                return script
            extend((deadline.when() or 0) + terms.delay_s)  # The wait for its turn is not the page's fault.
            answer = await self._client.fetch(subrequest, terms)
            if is_script and answer.status < 400 and len(answer.body) < _SCRIPT_BYTES // 4:
                self._scripts[key] = answer
            return answer

        await _hand_cookies_to(tab, request)
        with Traffic(tab, response, drawing, fetch) as traffic:
            explorer = Explorer(
                tab, traffic, drawing, self._max_chars, lambda: extend(loop.time() + self._step_s)
            )
            serving = asyncio.create_task(traffic.serve())
            try:
                async with deadline:
                    await explorer.explore(request.url, request.meta[RENDER])
                    tab.reusable = await explorer.retire()
            except TimeoutError:
                drawing.trouble = f"it was still busy after {self._step_s:g} s (RENDER_TIMEOUT)"
                # It may only be waiting for one slow request.
                with contextlib.suppress(TimeoutError, Error):
                    if not drawing.snapshots:
                        await asyncio.wait_for(explorer.look(), _LAST_LOOK_S)
            finally:
                serving.cancel()
                await asyncio.wait([serving])
                # A request that found its lease run out ends the whole visit.
                if not serving.cancelled() and isinstance(error := serving.exception(), BaseExceptionGroup):
                    raise error.exceptions[0]
        return traffic.refusal


def _add_headers_of(page: Request, subrequest: Request) -> None:
    """A rule's secrets go to the page's own origin alone. The user agent and the proxy hold everywhere."""
    is_own = origin_of(subrequest.url) == origin_of(page.url)
    for name, values in page.headers.items():
        if name in (b"User-Agent", b"Proxy-Authorization"):
            subrequest.headers.setlist(name, values)
        elif is_own and name not in _OF_THE_PAGE_ALONE:
            subrequest.headers.setlistdefault(name, values)
    subrequest.headers[b"Accept-Encoding"] = b"gzip, deflate, br"
    if proxy := page.meta.get("proxy"):
        subrequest.meta["proxy"] = proxy


async def _hand_cookies_to(tab: Tab, request: Request) -> None:
    header = header_bytes.escape(request.headers.get(b"Cookie") or b"")
    for pair in filter(None, header.split("; ")):
        name, _, value = pair.partition("=")
        with contextlib.suppress(Error):  # Chromium refuses some that a server may set.
            await tab.page.context.add_cookies(
                [{"name": name, "value": value, "url": origin_of(request.url)}]
            )
