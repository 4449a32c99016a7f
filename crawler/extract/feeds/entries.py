"""The entries of RSS, Atom and JSON feeds."""

import re
from collections import defaultdict
from typing import Any

from shardcrawl.crawler.extract.byline.names import split_names
from shardcrawl.crawler.extract.date.written import Clock, parse_date
from shardcrawl.crawler.extract.feeds.scan import Element, parse
from shardcrawl.crawler.extract.model import Item, Published
from shardcrawl.crawler.extract.text import plain, tidy, unescape
from shardcrawl.crawler.extract.urls import canonical, with_fragment

_MAIL_AND_NAME = re.compile(r"[^\s@]+@\S+\s*\((.*)\)")
_REPLY_FRAGMENT = re.compile(r"#(?:.*(?:comment|reply|respond)|(?:c|p|pid|post|msg)[-_]?\d+$)", re.IGNORECASE)


def set_apart(entries: list[Item]) -> tuple[list[Item], list[Item]]:
    """The entries that have a page of their own, and those that share one, as a changelog's do.

    The latter keep any `#fragment`. Replies to one post share its page too, but they are no posts.
    """
    by_page: defaultdict[str, dict[tuple[str, str, Published | None], Item]] = defaultdict(dict)
    for entry in entries:
        page_url = entry.url.partition("#")[0]
        by_page[page_url].setdefault((entry.url, entry.title, entry.published_at), entry)
    alone, sharing = [], []
    for page_url, distinct in by_page.items():
        posts = [entry for entry in distinct.values() if not _REPLY_FRAGMENT.search(entry.url)]
        if len({(entry.url, entry.title) for entry in posts}) > 1:
            sharing += [entry for entry in posts if entry.title]
        elif posts:
            alone.append(posts[0]._replace(url=page_url))
        else:
            alone.append(Item("", [], page_url))
    return alone, sharing


def xml_feed(text: str, url: str, clock: Clock) -> tuple[list[Item], list[str]]:
    """The entries of an RSS or Atom feed, and the URLs of its further pages."""
    roots = parse(text).all("rss", "feed", "rdf")
    if not roots:
        return [], []
    root = roots[0]
    channel = (root.all("channel") or [root])[0]
    base = canonical(root.get("xml:base")[:2000], url) or url
    # In Atom the feed's author stands for each entry that names none.
    inherited = _authors(root) if root.name == "feed" else []
    entries = []
    for entry in channel.all("item", "entry") or root.all("item"):
        link = _link(entry)
        own_base = canonical(entry.get("xml:base"), base) if "xml:base" in entry.attributes else None
        address = with_fragment(link, own_base or base) if link else None
        if address:
            # An entry that was copied from another feed has that feed's author in its `source`.
            credited = next(filter(None, map(_authors, [entry, *entry.all("source")[:1]])), inherited)
            entries.append(
                Item(_title(entry, root.name == "feed"), credited, address, _published(entry, clock))
            )
    more = (link.get("href") for link in channel.all("link") if link.get("rel") in ("next", "prev-archive"))
    return entries, [address for link in more if (address := canonical(link, base))]


def _title(entry: Element, atom: bool) -> str:
    for title in entry.all("title"):
        if title.text:
            if atom:
                return plain(title.text) if title.get("type").endswith("html") else tidy(title.text)
            return plain(title.text) if "</" in title.text else tidy(unescape(title.text))
    return ""


def _published(entry: Element, clock: Clock) -> Published | None:
    """Atom's `updated` is left out: it moves with each edit."""
    dates = (parse_date(entry.text_of(name), clock) for name in ("published", "pubdate", "issued", "date"))
    return next(filter(None, dates), None)


def _link(entry: Element) -> str:
    for link in entry.all("origlink") + entry.all("link"):
        if link.get("rel") in ("", "alternate") and (address := link.get("href") or link.text):
            return address
    ids = (each.text for each in entry.all("guid", "id") if each.get("ispermalink").lower() != "false")
    return next((each for each in ids if each.startswith(("http://", "https://"))), "")


def _authors(entry: Element) -> list[str]:
    names = []
    for author in (entry.all("creator") or entry.all("author") or entry.all("itunes:author"))[:100]:
        text = (author.all("name") or [author])[0].text[:1000]
        both = _MAIL_AND_NAME.fullmatch(text)
        names += split_names(plain(both[1] if both else text))
    return list(dict.fromkeys(names))


def is_json_feed(data: Any) -> bool:
    return isinstance(data, dict) and "jsonfeed.org" in str(data.get("version"))


def json_feed(data: dict[str, Any], url: str, clock: Clock) -> tuple[list[Item], list[str]]:
    """Like `xml_feed`."""
    entries = []
    inherited = _json_authors(data)
    for entry in _objects(data.get("items")):
        link = _string(entry, "url") or _string(entry, "external_url")
        address = with_fragment(link, url) if link else with_fragment(_string(entry, "id"))
        if address:
            title, authors = tidy(_string(entry, "title")), _json_authors(entry) or inherited
            entries.append(Item(title, authors, address, parse_date(_string(entry, "date_published"), clock)))
    more = canonical(_string(data, "next_url"), url)
    return entries, [more] if more else []


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _string(holder: dict[str, Any], key: str) -> str:
    value = holder.get(key)
    return value if isinstance(value, str) else ""


def _json_authors(holder: dict[str, Any]) -> list[str]:
    authors = _objects(holder.get("authors") or holder.get("author"))[:100]
    return list(dict.fromkeys(name for author in authors for name in split_names(_string(author, "name"))))
