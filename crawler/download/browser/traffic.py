"""Answers each request that a page makes while it is drawn. Most are refused, and the rest are paced."""

import asyncio
import base64
import contextlib
import re
from collections.abc import Awaitable, Callable
from typing import Any

from playwright.async_api import Error
from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from shardcrawl.crawler.download import header_bytes
from shardcrawl.crawler.download.browser import Drawing
from shardcrawl.crawler.download.browser.chromium import Tab
from shardcrawl.crawler.download.client import DOWNLOAD_ERRORS
from shardcrawl.crawler.download.limits import skip_cause
from shardcrawl.pipelines.hosts import host_of, site_of

MAX_REQUESTS = 100  # While a page loads, and again after each press.

_DATA = ("XHR", "Fetch")
_TRACKER = re.compile(
    r"(?:^|\.)(?:google-?analytics|googletag(?:manager|services)|googlesyndication|googleadservices|doubleclick"
    r"|adsafeprotected|amazon-adsystem|facebook|hotjar|clarity|segment|mixpanel|amplitude|sentry|nr-data"
    r"|scorecardresearch|quantserve|chartbeat|taboola|outbrain|criteo|cloudflareinsights|plausible|disqus"
    r"|addthis|sharethis|cnzz|umeng|growingio|51|(?:hm|zz|pos)\.baidu|mc\.yandex|stats\.wp)\.\w+$"
)
_TRACKER_PATH = re.compile(
    r"/(?:gtag/js|(?:analytics|gtm|matomo|piwik)\.(?:js|php)|_vercel/insights/|cdn-cgi/)"
)
_NOT_PASSED_ON = (b"Content-Length", b"Transfer-Encoding", b"Content-Disposition", b"Refresh", b"Link")


class Traffic:
    """While it is entered, it serves `tab`. `document` is the page itself, which is already downloaded."""

    def __init__(
        self,
        tab: Tab,
        document: Response,
        drawing: Drawing,
        fetch: Callable[[Request, bool], Awaitable[Response]],
    ) -> None:
        self.requests = 0  # All that the page has made.
        self.loading = True  # Until the first control is pressed, to leave the page is to redirect.
        self.refusal: Response | None = None  # The site's own answer that told the page to wait.
        self._tab = tab
        self._document: Response | None = document
        self._site = site_of(document.url)
        self._drawing = drawing
        self._fetch = fetch  # Its second argument says that the request is for a script.
        self._allowance = MAX_REQUESTS
        self._open: set[str] = set()
        self._none_open = asyncio.Event()
        self._none_open.set()
        self._paused: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._listeners: dict[str, Callable[[dict[str, Any]], None]] = {
            "Network.requestWillBeSent": self._opened,
            "Network.loadingFinished": lambda event: self._closed(event["requestId"]),
            "Network.loadingFailed": lambda event: self._closed(event["requestId"]),
            "Fetch.requestPaused": lambda event: self._paused.put_nowait(event),
        }

    def __enter__(self) -> "Traffic":
        for event, listener in self._listeners.items():
            self._tab.devtools.on(event, listener)
        return self

    def __exit__(self, *_: object) -> None:
        for event, listener in self._listeners.items():
            self._tab.devtools.remove_listener(event, listener)

    def allow(self, requests: int) -> None:
        self._allowance = requests

    async def answered(self) -> None:
        await self._none_open.wait()

    async def serve(self) -> None:
        """Runs until it is cancelled. Its tasks belong to the page's lease, and end with it."""
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._answer(await self._paused.get()))

    def _opened(self, event: dict[str, Any]) -> None:
        if event.get("type") in ("Script", "Document", *_DATA) and event["request"]["url"].startswith("http"):
            self.requests += 1
            self._open.add(event["requestId"])
            self._none_open.clear()

    def _closed(self, request_id: str) -> None:
        self._open.discard(request_id)
        if not self._open:
            self._none_open.set()

    async def _answer(self, event: dict[str, Any]) -> None:
        response = await self._response_for(event)
        name = {"requestId": event["requestId"]}
        with contextlib.suppress(Error):  # The page may have given the request up.
            if response is None:
                await self._tab.devtools.send("Fetch.failRequest", name | {"errorReason": "BlockedByClient"})
            else:
                await self._tab.devtools.send("Fetch.fulfillRequest", name | _for_browser(response))
        # The browser reports no end of an answer whose body the page never reads.
        if response is None or b"Location" not in response.headers:
            self._closed(event.get("networkId", ""))

    async def _response_for(self, event: dict[str, Any]) -> Response | None:
        asked, kind = event["request"], event["resourceType"]
        if kind == "Document":
            return await self._navigate(asked) if event["frameId"] == self._tab.frame_id else None
        if kind == "Stylesheet":  # Bundlers wait for theirs, and fail without them.
            headers = {"Content-Type": "text/css", "Access-Control-Allow-Origin": "*"}
            return Response(asked["url"], headers=headers)
        if kind not in ("Script", "Preflight", *_DATA) or self._is_tracker(asked["url"]):
            return None
        return await self._download(asked, is_script=kind == "Script")

    async def _navigate(self, asked: dict[str, Any]) -> Response | None:
        if document := self._document:
            self._document = None
            return document
        if asked["method"] == "POST":  # Such a page has no address that another request could ask for.
            response = await self._download(asked, is_script=False)
            if response:
                return response
        elif self.loading:
            self._drawing.redirect = asked["url"] + asked.get("urlFragment", "")
        else:
            self._drawing.links.append(asked["url"] + asked.get("urlFragment", ""))
        return Response(asked["url"], status=204)  # This leaves the browser on its page.

    def _is_tracker(self, url: str) -> bool:
        is_foreign = site_of(url) != self._site
        return bool((is_foreign and _TRACKER.search(host_of(url))) or _TRACKER_PATH.search(url))

    async def _download(self, asked: dict[str, Any], *, is_script: bool) -> Response | None:
        url = asked["url"]
        if self._allowance <= 0 or self.refusal or not url.startswith(("http://", "https://")):
            return None
        self._allowance -= 1
        if not self._allowance:
            self._drawing.missing = f"it makes more than {MAX_REQUESTS} requests"
        try:
            response = await self._fetch(_from_browser(asked), is_script)
        except IgnoreRequest as error:
            self._drawing.missing = f"{_shown(url)} was not fetched ({skip_cause(error)})"
            return None
        except DOWNLOAD_ERRORS as error:
            self._failed(url, str(error))
            return None
        is_told_to_wait = response.status == 429 or (
            response.status == 503 and b"Retry-After" in response.headers
        )
        if is_told_to_wait and site_of(url) == self._site:
            self.refusal = response
        elif response.status >= 500 or response.status == 429:
            self._failed(url, f"HTTP {response.status}")
        return response

    def _failed(self, url: str, cause: str) -> None:
        """A stranger's widget often fails, and is no trouble unless the page then draws nothing."""
        self._drawing.missing = f"{_shown(url)} failed ({cause})"
        self._drawing.worth_retry = True
        if f".{site_of(url)}".endswith(f".{self._site}"):
            self._drawing.trouble = self._drawing.missing


def _shown(url: str) -> str:
    return url.partition("?")[0][:200]  # An API's query may hold its key.


def _from_browser(asked: dict[str, Any]) -> Request:
    body = b"".join(base64.b64decode(part.get("bytes", "")) for part in asked.get("postDataEntries", ()))
    headers = {
        name: header_bytes.unescape(value.encode(errors="replace"))
        for name, value in asked["headers"].items()
        if not name.lower().startswith("sec-ch-")
    }
    return Request(
        asked["url"], method=asked["method"], headers=headers, body=body, meta={"verbatim_url": True}
    )


def _for_browser(response: Response) -> dict[str, Any]:
    headers = [
        {"name": name.decode("latin-1"), "value": header_bytes.escape(value)}
        for name, values in response.headers.items()
        for value in values
        if name not in _NOT_PASSED_ON
    ]
    return {
        "responseCode": response.status,
        "responsePhrase": "-",  # Chromium refuses a status that it has no phrase for.
        "responseHeaders": headers,
        "body": base64.b64encode(response.body).decode(),
    }
