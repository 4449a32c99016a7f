"""Loads one page in a tab, and works its controls while they show new links."""

import asyncio
import json
import re
from collections.abc import Callable
from typing import Any

from playwright.async_api import Error

from shardcrawl.crawler.download.browser import DRAWN_TYPE, Drawing, Snapshot
from shardcrawl.crawler.download.browser.chromium import Tab
from shardcrawl.crawler.download.browser.traffic import MAX_REQUESTS, Traffic
from shardcrawl.crawler.extract import Headers, PageKind, read
from shardcrawl.crawler.extract.hard.controls import MORE, NEXT

# A form was posted, and its answer is taking the page's place.
_IS_LOADING = re.compile("context was destroyed|Cannot find (?:default execution )?context|target navigated")
_CONTROLS_TRIED = 4  # A page may have a "More" in its menu, beside the one under its list.
_SETTLE_ROUNDS = 20  # A page that polls its server is never quiet.


class Explorer:
    """Fills `drawing` as it goes, so that what was seen is kept when the page is cut off."""

    def __init__(
        self, tab: Tab, traffic: Traffic, drawing: Drawing, max_chars: int, on_step: Callable[[], None]
    ) -> None:
        self._tab = tab
        self._traffic = traffic
        self._drawing = drawing
        self._chars_left = max_chars
        self._on_step = on_step
        self._seen: set[str] = set()
        self._showing: set[str] = set()
        self._page_number = 1

    async def explore(self, url: str, presses: int) -> None:
        await self._tab.show(False)
        if "#" in url:  # From another route of the same page, the browser would load nothing.
            await self._tab.page.goto("about:blank", wait_until="commit", timeout=0)
        await self._allow_scripts(True)
        await self._tab.page.goto(url, wait_until="commit", timeout=0)
        await self._settle(patient=False)
        await self.look()
        if not self._shows_post(signed=True):
            await self._tab.show(True)
            await self._settle(patient=True)
            await self.look()
        if presses and not (self._drawing.redirect or self._shows_post(signed=False)):
            self._traffic.loading = False
            await self._press_on(presses)
            self._traffic.allow(0)
            self._on_step()
            self._drawing.links += map(str, await self._call("pressCards"))

    async def retire(self) -> bool:
        """Stop the page, which costs far less than leaving it. False if a worker of it may still run."""
        await self._call("retire")
        await self._allow_scripts(False)
        return not self._tab.page.workers

    async def look(self) -> bool:
        """Take a snapshot. True if it shows a link that none before it did."""
        snapshots = self._drawing.snapshots
        url, html, links = await self._call("snapshot", self._chars_left)
        links = set(map(str, links))
        is_news = not links <= self._seen
        # A list that has only grown holds all that it held before.
        if snapshots and (self._traffic.loading or (is_news and links >= self._showing)):
            snapshots.pop()
        elif snapshots and is_news:
            self._chars_left -= len(snapshots[-1].body)
        elif snapshots:
            return False
        snapshots.append(Snapshot(str(url), str(html).encode(errors="replace")))
        self._showing = links
        self._seen |= links
        return is_news

    def _shows_post(self, *, signed: bool) -> bool:
        """A post's own "more" buttons load comments."""
        url, body = self._drawing.snapshots[0]
        page = read(body, url, Headers(DRAWN_TYPE), drawn=True)
        return page.kind is PageKind.POST and bool(page.authors or (page.sure and not signed))

    async def _press_on(self, presses: int) -> None:
        """Keep to one control until it shows nothing new, then take the next. Scrolling comes last."""
        control = 0
        while control <= _CONTROLS_TRIED and not self._traffic.refusal:
            if presses <= 0 or self._chars_left <= len(self._drawing.snapshots[-1].body):
                self._drawing.goes_on = True
                return
            self._on_step()
            self._traffic.allow(MAX_REQUESTS)
            known_targets = set(self._drawing.links)
            if control == _CONTROLS_TRIED:
                await self._call("scroll")
            elif number := await self._call("press", MORE.pattern, NEXT.pattern, self._page_number, control):
                self._page_number = int(number)
            else:
                control = _CONTROLS_TRIED
                continue
            if await self._shows_more(known_targets):
                presses -= 1
            else:
                control += 1

    async def _shows_more(self, known_targets: set[str]) -> bool:
        for patient in (False, True):
            await self._settle(patient=patient)
            if await self.look() or not known_targets.issuperset(self._drawing.links):
                return True
        return False

    async def _settle(self, *, patient: bool) -> None:
        """Until no request is open and the page has stopped changing. `patient` waits for its timers too."""
        for _ in range(_SETTLE_ROUNDS):
            await self._traffic.answered()
            requests = self._traffic.requests
            await self._call("quiet", patient)
            if requests == self._traffic.requests:
                return

    async def _allow_scripts(self, allowed: bool) -> None:
        await self._tab.devtools.send("Emulation.setScriptExecutionDisabled", {"value": not allowed})

    async def _call(self, name: str, *arguments: object) -> Any:
        """Call a function of page.js. Playwright's `evaluate` would load a script of its own first."""
        call = f"__shardcrawl.{name}(...{json.dumps(arguments)})"
        while True:
            try:
                answer = await self._tab.devtools.send(
                    "Runtime.evaluate", {"expression": call, "awaitPromise": True, "returnByValue": True}
                )
            except Error as error:
                if not _IS_LOADING.search(str(error)):
                    raise
                await asyncio.sleep(0.01)
                continue
            if "exceptionDetails" in answer:
                raise Error(answer["result"].get("description", "its page broke our script"))
            return answer["result"].get("value")
