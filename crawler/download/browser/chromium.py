"""The browser's processes: starting them, lending their tabs, and keeping them within their memory."""

import asyncio
import contextlib
import contextvars
import gc
import logging
import os
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from importlib.resources import files

import psutil
from playwright.async_api import Browser, CDPSession, Error, Page, Playwright, async_playwright

logger = logging.getLogger(__name__)

_TAB_RENDERS = 100  # Playwright keeps a record of each request until its tab is closed.
_BROWSER_RENDERS = 1000
_IDLE_S = 300
_WATCH_S = 0.5
_CLOSE_S = 10
# Chromium takes the last list that it is given, so this one must hold what matters of Playwright's.
_UNWANTED_FEATURES = """
    AimEnabled AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose HttpsUpgrades
    HttpsFirstBalancedModeAutoEnable LensOverlay MediaRouter OptimizationHints PaintHolding Translate
    RenderDocument ProactivelySwapBrowsingInstance SpareRendererForSitePerProcess
    InitialWebUI PreloadTopChromeWebUI WebUIOmniboxAimPopup WebUIOmniboxFullPopup WebUIOmniboxPopup
"""
_FLAGS = (
    # The browser has no network of its own. What it asks for is handed to it, or it gets nothing.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--blink-settings=imagesEnabled=false",
    "--disable-gpu",
    # A tab serves one site and loads no frames, so it needs no new process for each page.
    "--disable-site-isolation-trials",
    f"--disable-features={','.join(_UNWANTED_FEATURES.split())}",
)


class BrowserStartError(Exception):
    """Chromium is installed, but does not start."""


@dataclass(slots=True, eq=False)
class Tab:
    """It serves one site, and has cookies and storage of its own."""

    site: str
    page: Page
    devtools: CDPSession
    frame_id: str
    window_id: int
    renders: int = 0
    reusable: bool = False  # Its borrower says so, when the page has ended well.
    is_shown: bool = True

    async def show(self, is_shown: bool) -> None:
        """Chromium paints a window even with no screen. A minimized one is cheap, but is slow to scroll."""
        if is_shown != self.is_shown:
            self.is_shown = is_shown
            bounds = {"windowState": "normal" if is_shown else "minimized"}
            await self.devtools.send(
                "Browser.setWindowBounds", {"windowId": self.window_id, "bounds": bounds}
            )


class Chromium:
    """Starts at the first tab. It is started anew after a crash, a thousand renders, or five idle minutes."""

    def __init__(self, path: str, user_agent: str, tabs: int, max_bytes: int) -> None:
        self.killed_at = float("-inf")  # When a page was last ended for its memory.
        self._path = path
        self._user_agent = user_agent
        self._most_tabs = tabs
        self._max_bytes = max_bytes
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._watchdog: asyncio.Task[None] | None = None
        self._idle: list[Tab] = []
        self._lent = 0
        self._renders = 0
        self._used_at = 0.0
        self._changed = asyncio.Condition()

    @contextlib.asynccontextmanager
    async def tab(self, site: str) -> AsyncIterator[Tab]:
        async with self._changed:
            await self._changed.wait_for(self._has_room)
            if self._is_worn_out():
                await self.close()
            browser = self._browser or await self._start()
            self._lent += 1
        tab = None
        try:
            tab = await self._idle_tab(site) or await self._new_tab(browser, site)
            tab.reusable = False
            tab.renders += 1
            yield tab
        finally:
            await asyncio.shield(self._take_back(tab))

    async def close(self) -> None:
        playwright, self._playwright, self._browser = self._playwright, None, None
        self._idle.clear()
        if self._watchdog and self._watchdog is not asyncio.current_task():
            self._watchdog.cancel()
        if playwright:
            # Its driver ends the browser. It does so too when this process is killed, and its pipe closes.
            with contextlib.suppress(Exception):
                await asyncio.wait_for(playwright.stop(), _CLOSE_S)

    def _has_room(self) -> bool:
        return self._lent == 0 if self._is_worn_out() else self._lent < self._most_tabs

    def _is_worn_out(self) -> bool:
        if self._browser is None:
            return False
        return self._renders >= _BROWSER_RENDERS or not self._browser.is_connected()

    async def _start(self) -> Browser:
        try:
            self._playwright = await async_playwright().start()
            self._browser = await self._launch(self._playwright)
        except BaseException as error:
            await self.close()
            if isinstance(error, Error | OSError):
                raise BrowserStartError(f"{self._path} does not start: {_first_line(error)}") from error
            raise
        self._renders, self._used_at = 0, time.monotonic()
        self._watchdog = asyncio.create_task(self._watch(self._browser), context=contextvars.Context())
        return self._browser

    async def _launch(self, playwright: Playwright) -> Browser:
        async def launch(sandbox: bool) -> Browser:
            return await playwright.chromium.launch(
                executable_path=self._path, args=_FLAGS, chromium_sandbox=sandbox, handle_sigint=False
            )

        # Chromium has no sandbox for root, nor in a container that forbids user namespaces.
        if os.name != "posix" or os.geteuid() != 0:
            with contextlib.suppress(Error):
                return await launch(sandbox=True)
        browser = await launch(sandbox=False)
        logger.info("Chromium's sandbox is not available to this user, so it runs without.")
        return browser

    async def _idle_tab(self, site: str) -> Tab | None:
        own = next((tab for tab in self._idle if tab.site == site), None)
        if own:
            self._idle.remove(own)
        elif self._idle and self._lent + len(self._idle) > self._most_tabs:
            await self._close_tab(self._idle.pop(0))
        return own

    async def _new_tab(self, browser: Browser, site: str) -> Tab:
        context = await browser.new_context(
            user_agent=self._user_agent, accept_downloads=False, service_workers="block"
        )
        await context.add_init_script(files(__package__).joinpath("page.js").read_text("utf-8"))
        page = await context.new_page()
        page.on("popup", lambda popup: popup.close())
        page.on("crash", lambda crashed: crashed.close())  # Otherwise a call to it would wait for ever.
        devtools = await context.new_cdp_session(page)
        await devtools.send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0})
        await devtools.send("Fetch.enable")
        window = await devtools.send("Browser.getWindowForTarget")
        frames = await devtools.send("Page.getFrameTree")
        return Tab(site, page, devtools, frames["frameTree"]["frame"]["id"], window["windowId"])

    async def _take_back(self, tab: Tab | None) -> None:
        if tab and tab.reusable and tab.renders < _TAB_RENDERS:
            self._idle.append(tab)
        elif tab:
            await self._close_tab(tab)
        async with self._changed:
            self._lent -= 1
            self._renders += 1
            self._used_at = time.monotonic()
            self._changed.notify_all()
        if self._renders % _TAB_RENDERS == 0:
            gc.collect()  # Those records are cycles of old objects, which Python seldom looks at by itself.

    async def _close_tab(self, tab: Tab) -> None:
        try:
            await asyncio.wait_for(tab.page.context.close(), _CLOSE_S)
        except Exception:
            self._renders = _BROWSER_RENDERS  # A browser that cannot close a tab is replaced.

    async def _watch(self, browser: Browser) -> None:
        """V8's own limit covers neither the DOM nor buffers, so a page's whole process is measured."""
        with contextlib.suppress(Error):
            devtools = await browser.new_browser_cdp_session()
            while True:
                await asyncio.sleep(_WATCH_S)
                if self._lent:
                    for process in (await devtools.send("SystemInfo.getProcessInfo"))["processInfo"]:
                        if process["type"] == "renderer":
                            self._end_if_too_large(process["id"])
                elif time.monotonic() - self._used_at > _IDLE_S:
                    async with self._changed:
                        return await self.close()

    def _end_if_too_large(self, pid: int) -> None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.memory_info().rss > self._max_bytes:
                self.killed_at = time.monotonic()
                process.kill()


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]
