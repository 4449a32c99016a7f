"""Decides which pages get a browser, and learns from what it finds."""

import asyncio
import re
from dataclasses import replace
from functools import cached_property

from cachetools import TTLCache
from scrapy import Request
from scrapy.http import Response

from shardcrawl.crawler.download.browser import DRAWING, RENDER, Drawing, RenderSettings, how_to_install
from shardcrawl.crawler.download.pages import Reader, wants_browser
from shardcrawl.crawler.extract import Page, PageKind
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.urls import path_and_query
from shardcrawl.crawler.frontier.base import Kind
from shardcrawl.crawler.frontier.notes import RENDERS, Renders
from shardcrawl.crawler.node.job import Job
from shardcrawl.crawler.node.node import Node
from shardcrawl.crawler.sites import Cause
from shardcrawl.crawler.spiders.witness import WALL
from shardcrawl.pipelines.hosts import site_of
from shardcrawl.pipelines.words import plural

_TRY = "shardcrawl_render_try"  # A stored meta key: the page came back for a browser, this many times.
NOW_DRAWN = {_TRY: 1}  # The meta of a request that is to get a browser at once.
_TOP_ONLY = "shardcrawl_top_only"
_MOST_TRIES = 3
_MISSES_UNPROVEN = 3
_MISSES_PROVEN = 20  # The last page of each list finds nothing more, and several may come in a row.
_SITES_NAMED = 20


def shape_of(url: str) -> str:
    """What the pages of one kind on a site have in common: `example.org/post/*` for `/post/3`."""
    path, query = path_and_query(url)
    first, *rest = path.strip("/").split("/")
    if first and (not rest or re.search(r"\d", first)):
        first = "*"
    names = sorted({parameter.partition("=")[0] for parameter in query.split("&") if parameter})
    return f"{site_of(url)}/{first}{'/*' * len(rest)}{'?' if names else ''}{'&'.join(names)}"[:300]


def after_render(learned: Renders | None, found_more: bool) -> Renders:
    learned = learned or Renders()
    return Renders(proven=True) if found_more else replace(learned, misses=learned.misses + 1)


def is_worth_a_try(learned: Renders | None) -> bool:
    return learned is None or learned.misses < (_MISSES_PROVEN if learned.proven else _MISSES_UNPROVEN)


class Rendering:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._settings = RenderSettings.from_config(node.config)
        # A shell of these shapes gets a browser at once. Any other page is first read without.
        self._shell_shapes: TTLCache[str, bool] = TTLCache(10_000, RENDERS.lifetime_ms / 1000)
        self._undrawn: dict[str, None] = {}  # The sites that need a browser and got none.
        self._troubles: dict[str, str] = {}  # The first of each site.

    def prepare(self, request: Request, rule: SiteRule | None, *, whole_list: bool) -> None:
        """Without `whole_list`, only what a page shows at first is wanted, so nothing is pressed."""
        mode = self._mode_for(rule)
        is_wanted = mode == "always" or _TRY in request.meta
        if self._shell_shapes and not is_wanted:
            is_wanted = shape_of(request.url) in self._shell_shapes
        if not whole_list:
            request.meta[_TOP_ONLY] = True
        if is_wanted and mode != "never" and not self._to_install:
            request.meta[RENDER] = self._settings.presses if whole_list else 0
            # A shell stays the same while what it draws changes.
            request.headers.pop("If-None-Match", None)
            request.headers.pop("If-Modified-Since", None)

    def unprepare(self, request: Request) -> None:
        for key in (RENDER, DRAWING, _TRY, _TOP_ONLY):
            request.meta.pop(key, None)

    async def read(self, response: Response, job: Job, reader: Reader) -> Page | None:
        """The page, as the browser drew it if it did. None if it goes back to the queue for a browser."""
        # With a turn of the loop on each side, the pages in hand are read one after another. The reader's
        # code then stays in the CPU's caches, which spares a busy node about a twentieth of its work.
        await asyncio.sleep(0)
        plain = reader.plain(response.body)
        await asyncio.sleep(0)
        if drawing := response.meta.get(DRAWING):
            return await self._read_drawing(drawing, plain, response, job, reader)
        mode = self._mode_for(reader.rule)
        if _TOP_ONLY in response.meta and not plain.is_shell:
            plain.scripted = ""
        if response.status != 200 or not wants_browser(plain, mode):
            return plain
        if mode == "never" or self._to_install:
            self._go_without(plain, response, job, is_wanted=mode != "never")
        elif _TRY not in response.meta:
            key = _note_key(plain, response.url)
            if is_worth_a_try(await self._node.call(lambda frontier: RENDERS.get(frontier, key))):
                job.fetch_again = NOW_DRAWN
                return None
            self._node.counts.skip("a browser found nothing on such pages")
        return plain

    def _go_without(self, plain: Page, response: Response, job: Job, *, is_wanted: bool) -> None:
        self._node.counts.skip("needs a browser")
        if plain.kind is not PageKind.POST:
            job.kind = Kind.FAILED  # The next run may have one.
        if is_wanted:
            self._undrawn[site_of(response.url)] = None
            if plain.is_shell and not plain.items:
                response.meta[WALL] = Cause.NEEDS_BROWSER

    def advice(self) -> list[str]:
        lines = list(self._troubles.values())
        if sites := list(self._undrawn):
            more = f" and {len(sites) - _SITES_NAMED:,} more" if len(sites) > _SITES_NAMED else ""
            named = ", ".join(sites[:_SITES_NAMED]) + more
            lines.append(f"A browser is needed for {plural(len(sites), 'site')}: {named}. {self._to_install}")
        return lines

    @cached_property
    def _to_install(self) -> str:
        return how_to_install(self._node.config)

    def _mode_for(self, rule: SiteRule | None) -> str:
        return rule.render if rule and rule.render else self._settings.mode

    async def _read_drawing(
        self, drawing: Drawing, plain: Page, response: Response, job: Job, reader: Reader
    ) -> Page | None:
        self._node.counts.add("rendered")
        page = reader.drawn(drawing) or plain
        found_more = _finds_more(page, plain, site_of(response.url))
        tries = response.meta.get(_TRY, 1)
        has_post = page.kind is PageKind.POST and bool(page.authors)
        trouble = drawing.trouble or ("" if found_more or not plain.is_shell else drawing.missing)
        if trouble and drawing.worth_retry and not has_post and tries < _MOST_TRIES:
            job.fetch_again = {_TRY: tries + 1}
            return None
        if drawing.goes_on:
            trouble = "its list goes on past RENDER_MAX_PRESSES or DOWNLOAD_MAXSIZE"
        if trouble and not has_post:
            job.kind = Kind.FAILED
            self._node.counts.error("not fully drawn")
            if len(self._troubles) < _SITES_NAMED:
                self._troubles.setdefault(
                    site_of(response.url), f"{response.url} was not fully drawn: {trouble}."
                )
        elif plain.scripted:
            await self._learn(_note_key(plain, response.url), found_more)
        if plain.is_shell and found_more:
            self._shell_shapes[shape_of(response.url)] = True
        else:
            self._shell_shapes.pop(shape_of(response.url), None)
        return page

    async def _learn(self, key: str, found_more: bool) -> None:
        await self._node.call(
            lambda frontier: RENDERS.update(frontier, key, lambda old: after_render(old, found_more))
        )


def _note_key(plain: Page, url: str) -> str:
    return f"{'shell' if plain.is_shell else 'controls'}:{shape_of(url)}"


def _finds_more(page: Page, plain: Page, site: str) -> bool:
    """The links that a widget adds lead to other sites."""
    added = set(page.links).difference(plain.links)
    return page.items != plain.items or bool(page.redirect) or any(site in site_of(link) for link in added)
