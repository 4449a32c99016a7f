"""`read`: all that the crawler wants to know of one reply."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from shardcrawl.crawler.extract import gzipped, links
from shardcrawl.crawler.extract.article import clock_for
from shardcrawl.crawler.extract.encoding import decode
from shardcrawl.crawler.extract.feeds import entries as feed_entries
from shardcrawl.crawler.extract.feeds import scan, sitemaps
from shardcrawl.crawler.extract.hard import apis
from shardcrawl.crawler.extract.markup_reader import Reply, read_markup
from shardcrawl.crawler.extract.model import Headers, Item, Limits, NextRequest, Page, PageKind
from shardcrawl.crawler.extract.rules import SiteRule, ruled
from shardcrawl.crawler.extract.urls import canonical

ROBOT_NAME = "shardcrawl"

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
    drawn: bool = False,
    robot_name: str = ROBOT_NAME,
) -> Page:
    """Read a successful reply from `url`, an http(s) URL. No bytes make it raise.

    `hint` is the feed entry that led here. It says that the page is a post, and gives the title, the authors
    or the published time if the page has none; it never overrules the page. `method` and `request_body` are
    those of the request, from which a rule's next one is made. "3 hours ago" counts from `fetched_at`.
    `drawn` says that `body` comes from a browser, so that its hash routes are links.
    """
    url = canonical(url) or "http://invalid/"
    fits = True
    if body.startswith(b"\x1f\x8b"):
        body, fits = gzipped.unpack(body, limits.unzipped_bytes)
    if body.startswith(_FILE_SIGNATURES):
        return Page(PageKind.OTHER, "not a page", skipped={"not_a_page": 1})
    text, encoding = decode(body, headers.content_type)
    reply = Reply(
        text,
        encoding,
        NextRequest(url, method, request_body),
        headers,
        links.header_relations(headers.link) if headers.link else [],
        rule,
        limits,
        clock_for(fetched_at, rule.zone if rule else None),
        keep_all,
        hint,
        drawn,
        robot_name,
    )
    page = _read_text(reply)
    page.encoding = encoding
    if not fits:
        page.why = f"it unpacks to more than {limits.unzipped_bytes:,} bytes (SITEMAP_MAXSIZE)"
        page.items = []
        page.skipped.pop("not_a_page", None)
        page.skipped["too_large_unzipped"] = 1
    return page


def _read_text(reply: Reply) -> Page:
    text, rule = reply.text, reply.rule
    start = text[:4096].lstrip()
    media_type = reply.headers.content_type.partition(";")[0].strip().lower()
    root = scan.root_name(text) if start.startswith("<") else ""
    if root in ("urlset", "sitemapindex"):
        return _sitemap(reply, sitemaps.locations(text), is_index=root == "sitemapindex")
    if root in ("rss", "feed", "rdf") and not (rule and rule.item == "item"):
        return _feed(reply, *feed_entries.xml_feed(text, reply.request.url, reply.clock))
    if opening := _JSONP.match(start):
        try:
            data = json.JSONDecoder(strict=False).raw_decode(text, text.index(start[:1]) + opening.end())[0]
        except (ValueError, RecursionError):
            pass
        else:
            if "html" not in media_type or not _HTML_START.search(text[-200:].rpartition("}")[2]):
                return _json(reply, data)
    if start.startswith(("http://", "https://")) and "<" not in start:
        lines = (line.strip() for line in text.splitlines())
        return _sitemap(reply, (line for line in lines if line.startswith(("http://", "https://"))))
    if root and root != "html" and "html" not in media_type and start.startswith("<?xml"):
        return _data(reply, ruled.Source(text, xml=True))
    if "html" in media_type or (root and _HTML_START.search(start)) or (root and not media_type):
        return read_markup(reply)
    return ruled.verdict(rule, ruled.Source(text)) or Page(
        PageKind.OTHER, "not a page", skipped={"not_a_page": 1}
    )


def _sitemap(reply: Reply, locations: Iterable[str], *, is_index: bool = False) -> Page:
    # Robots directives are not applied: sitemaps and feeds say noindex of themselves.
    page, url = Page(PageKind.SITEMAP, "a sitemap", is_index=is_index), reply.request.url
    page.entries = sitemaps.news_entries(reply.text, url, reply.clock)[: reply.limits.links]
    hrefs = list(locations)
    reply.add_links(page, hrefs, url, [href for href in hrefs if "#" in href])
    return page


def _feed(reply: Reply, entries: list[Item], more: list[str]) -> Page:
    page, most = Page(PageKind.FEED, "a feed"), reply.limits.links
    # An entry that shares its page with others cannot be read from there, so it is an item as it stands.
    page.entries, page.items = feed_entries.set_apart(entries[:most])
    if len(entries) > most:
        page.skipped["too_many_links"] = len(entries) - most
    reply.add_links(page, [*(entry.url for entry in page.entries), *more], reply.request.url)
    return page


def _json(reply: Reply, data: Any) -> Page:
    url = reply.request.url
    if not (reply.rule and reply.rule.item):
        if feed_entries.is_json_feed(data):
            return _feed(reply, *feed_entries.json_feed(data, url, reply.clock))
        if (listed := apis.listed(data, url, reply.relations)) is not None:
            page = Page(PageKind.LISTING, "its site's list of posts")
            reply.add_links(page, listed[0], url)
            page.next = [NextRequest(listed[1])] if listed[1] else []
            return page
    return _data(reply, ruled.Source(reply.text, data=data))


def _data(reply: Reply, source: ruled.Source) -> Page:
    """An API's reply, which only a rule can read."""
    rule, url = reply.rule, reply.request.url
    if verdict := ruled.verdict(rule, source):
        return verdict
    page = Page(PageKind.OTHER, "data that no site rule reads")
    if rule and rule.selectors:
        ruled.apply(rule, source, page, reply.request, url, Item("", [], url), reply.clock)
        reply.add_links(page, links.related(reply.relations), url)
    return page
