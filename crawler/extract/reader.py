"""`read`: all that the crawler wants to know of one reply."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from shardcrawl.crawler.extract import gzipped, links
from shardcrawl.crawler.extract.article import clock_for, examine
from shardcrawl.crawler.extract.date.written import Clock
from shardcrawl.crawler.extract.encoding import Decoded, decode
from shardcrawl.crawler.extract.feeds import entries as feed_entries
from shardcrawl.crawler.extract.feeds import scan, sitemaps
from shardcrawl.crawler.extract.model import Headers, Item, Limits, NextRequest, Page, PageKind
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.rules import SiteRule, ruled
from shardcrawl.crawler.extract.urls import canonical, path_and_query
from shardcrawl.pipelines.hosts import site_of

ROBOT_NAME = "shardcrawl"
PROMPT_REFRESH_SECONDS = 5

_FILE_SIGNATURES = (
    b"%PDF-",
    b"\x89PNG",
    b"GIF8",
    b"\xff\xd8\xff",
    b"PK\x03\x04",
    b"RIFF",
    b"ID3",
    b"\x7fELF",
)
_HTML_START = re.compile(
    r"<(?:!doctype\s+html|html|head|body|title|meta|h1|div|p|a|script)[\s>]", re.IGNORECASE
)
_JSONP = re.compile(r"(?:/\*\*/\s*)?[\w$.]{1,99}\s*\(\s*(?=[\[{])|\)\]\}',?\s*|(?=[\[{])")
_ROBOTS_AGENT = re.compile(r"\s*(?!max-|unavailable_after)([\w-]+)\s*:")
_NO_HEADERS = Headers()
_LIMITS = Limits()


def read(
    body: bytes,
    url: str,
    headers: Headers = _NO_HEADERS,
    rule: SiteRule | None = None,
    keep_all: bool = False,
    *,
    hint: Item | None = None,
    method: str = "GET",
    request_body: str = "",
    limits: Limits = _LIMITS,
    fetched_at: datetime | None = None,
) -> Page:
    """Read a successful reply from `url`, an http(s) URL. No bytes make it raise.

    `hint` is the feed entry that led here. It says that the page is a post, and gives the title, the authors
    or the published time if the page has none; it never overrules the page. `method` and `request_body` are
    those of the request, from which a rule's next one is made. "3 hours ago" counts from `fetched_at`.
    """
    url = canonical(url) or "http://invalid/"
    fits = True
    if body.startswith(b"\x1f\x8b"):
        body, fits = gzipped.unpack(body, limits.unzipped_bytes)
    if body.startswith(_FILE_SIGNATURES):
        return Page(PageKind.OTHER, "not a page", skipped={"not_a_page": 1})
    decoded = decode(body, headers.content_type)
    clock = clock_for(fetched_at, rule.zone if rule else None)
    reply = _Reply(decoded, NextRequest(url, method, request_body), headers, rule, limits, clock)
    page = reply.read(keep_all, hint)
    page.encoding = decoded.encoding
    if not fits:
        page.why = f"it unpacks to more than {limits.unzipped_bytes:,} bytes (SITEMAP_MAXSIZE)"
        page.items = []
        page.skipped.pop("not_a_page", None)
        page.skipped["too_large_unzipped"] = 1
    return page


class _Reply:
    def __init__(
        self,
        decoded: Decoded,
        request: NextRequest,
        headers: Headers,
        rule: SiteRule | None,
        limits: Limits,
        clock: Clock,
    ) -> None:
        self.text, self.encoding = decoded
        self.clock = clock
        self.request = request
        self.url = request.url
        self.headers = headers
        self.rule = rule
        self.limits = limits
        self.relations = links.header_relations(headers.link) if headers.link else []
        self.robots = _header_directives(headers.robots) if headers.robots else set()

    def read(self, keep_all: bool, hint: Item | None) -> Page:
        start = self.text[:4096].lstrip()
        media_type = self.headers.content_type.partition(";")[0].strip().lower()
        root = scan.root_name(self.text) if start.startswith("<") else ""
        if root in ("urlset", "sitemapindex"):
            return self._sitemap(sitemaps.locations(self.text))
        if root in ("rss", "feed", "rdf") and not (self.rule and self.rule.item == "item"):
            return self._feed(*feed_entries.xml_feed(self.text, self.url, self.clock))
        if opening := _JSONP.match(start):
            try:
                offset = self.text.index(start[:1]) + opening.end()
                data = json.JSONDecoder(strict=False).raw_decode(self.text, offset)[0]
            except (ValueError, RecursionError):
                pass
            else:
                if "html" not in media_type or not _HTML_START.search(self.text[-200:].rpartition("}")[2]):
                    return self._json(data)
        if start.startswith(("http://", "https://")) and "<" not in start:
            lines = (line.strip() for line in self.text.splitlines())
            return self._sitemap(line for line in lines if line.startswith(("http://", "https://")))
        if root and root != "html" and "html" not in media_type and start.startswith("<?xml"):
            return self._data(ruled.Source(self.text, xml=True))
        if "html" in media_type or (root and _HTML_START.search(start)) or (root and not media_type):
            return self._html(keep_all, hint)
        return ruled.verdict(self.rule, ruled.Source(self.text)) or Page(
            PageKind.OTHER, "not a page", skipped={"not_a_page": 1}
        )

    def _sitemap(self, locations: Iterable[str]) -> Page:
        # Robots directives are not applied: sitemaps and feeds say noindex of themselves.
        page = Page(PageKind.SITEMAP, "a sitemap")
        page.entries = sitemaps.news_entries(self.text, self.url, self.clock)[: self.limits.links]
        self._add_links(page, locations, self.url)
        return page

    def _feed(self, entries: list[Item], more: list[str]) -> Page:
        page = Page(PageKind.FEED, "a feed")
        # An entry that shares its page with others cannot be read from there, so it is an item as it stands.
        page.entries, page.items = feed_entries.set_apart(entries[: self.limits.links])
        if len(entries) > self.limits.links:
            page.skipped["too_many_links"] = len(entries) - self.limits.links
        self._add_links(page, [*(entry.url for entry in page.entries), *more], self.url)
        return page

    def _json(self, data: Any) -> Page:
        if feed_entries.is_json_feed(data) and not (self.rule and self.rule.item):
            return self._feed(*feed_entries.json_feed(data, self.url, self.clock))
        return self._data(ruled.Source(self.text, data=data))

    def _data(self, source: ruled.Source) -> Page:
        """An API's reply, which only a rule can read."""
        page = ruled.verdict(self.rule, source)
        if page:
            return page
        page = Page(PageKind.OTHER, "data that no site rule reads")
        if self.rule and self.rule.selectors:
            ruled.apply(self.rule, source, page, self.request, self.url, Item("", [], self.url), self.clock)
            self._add_links(page, links.related(self.relations), self.url)
        return page

    def _html(self, keep_all: bool, hint: Item | None) -> Page:
        rule = self.rule
        document, found = examine(
            self.text, self.url, self.clock, listed=hint is not None, whole=bool(rule and rule.needs_tree)
        )
        source = ruled.Source(self.text, document=document)
        verdict = ruled.verdict(rule, source)
        if verdict:
            return verdict
        for content in document.meta.get("robots", []) + document.meta.get(ROBOT_NAME, []):
            self.robots |= _directives(content)
        page = Page(found.kind, found.why, found.sure, found.title, found.authors)
        page.published_at, page.date_candidates = found.published_at, found.date_candidates
        relations = self.relations + document.relations
        page.feeds = list(links.resolve(links.announced_feeds(relations), document.base, self.encoding))
        page.title_candidates, page.author_candidates = found.title_candidates, found.author_candidates
        seconds, target = links.refresh(self.headers.refresh or document.first("refresh"), document.base)
        if target and target != self.url and seconds <= PROMPT_REFRESH_SECONDS and not _in_noscript(document):
            page.kind, page.why, page.redirect = PageKind.OTHER, "it redirects", target
        item = Item(found.title, found.authors, self._own_url(document), found.published_at)
        if hint:
            item = Item(
                hint.title if hint.title and not found.has_headline else item.title,
                item.authors or list(hint.authors),
                item.url,
                item.published_at or hint.published_at,
            )
        if item.title and (page.kind is PageKind.POST or (keep_all and page.kind is PageKind.LISTING)):
            page.items = [item]
        if rule and rule.selectors and not page.redirect:
            ruled.apply(rule, source, page, self.request, document.base, item, self.clock)
        # A listing's noindex speaks of the listing, not of the posts that a rule reads from it.
        if page.items and self.robots & {"noindex", "none"} and "item" not in page.matched:
            page.items, page.why = [], "robots directives say noindex"
            page.skipped["noindex"] = 1
        if self.robots & {"nofollow", "none"}:
            page.skipped["nofollow"] = 1
            page.links = [page.redirect] if page.redirect else []
            return page
        # A post's own feed holds its comments.
        feeds = [] if page.kind is PageKind.POST else page.feeds
        self._add_links(
            page, [target, *links.hrefs(document), *links.related(relations), *feeds], document.base
        )
        return page

    def _own_url(self, document: Document) -> str:
        """The page's rel=canonical, if it is on this site and is not the home page for every page."""
        for words, _, href in document.relations + self.relations:
            if "canonical" in words:
                if href == self.url:
                    break
                url = canonical(href, document.base)
                if url and site_of(url) == site_of(self.url) and path_and_query(url) != ("/", ""):
                    return url
                break
        return self.url

    def _add_links(self, page: Page, hrefs: Iterable[str | None], base: str) -> None:
        urls = links.resolve(hrefs, base, self.encoding)
        urls.pop(self.url, None)
        page.links = list(urls)
        if len(urls) > self.limits.links:
            page.skipped["too_many_links"] = len(urls) - self.limits.links
            del page.links[self.limits.links :]


def _in_noscript(document: Document) -> bool:
    """A refresh that only sends away browsers without scripts does not replace the page."""
    return document.tree.css_first("noscript meta[http-equiv=refresh i]") is not None


def _directives(content: str) -> set[str]:
    # The value in `max-image-preview: none` is no directive.
    return set(re.split(r"[\s,;]+", ":".join(part.strip() for part in content.lower().split(":"))))


def _header_directives(header: str) -> set[str]:
    """Those for all robots or for this one. A robot's name holds until the next, or the header's end."""
    found: set[str] = set()
    for line in header.lower().splitlines():
        ours = True
        for part in line.split(","):
            if agent := _ROBOTS_AGENT.match(part):
                ours, part = agent[1] == ROBOT_NAME, part[agent.end() :]
            if ours:
                found |= _directives(part)
    return found
