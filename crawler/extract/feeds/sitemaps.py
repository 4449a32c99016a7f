"""The addresses in a sitemap, and the posts in a news sitemap."""

import re
from collections.abc import Iterator

from shardcrawl.crawler.extract.date.written import Clock, parse_date
from shardcrawl.crawler.extract.feeds.scan import parse
from shardcrawl.crawler.extract.model import Item
from shardcrawl.crawler.extract.text import tidy, unescape
from shardcrawl.crawler.extract.urls import canonical

_LOCATION = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?!image:|video:)(?:[\w.-]{1,40}:)?loc>\s*+(?:<!\[CDATA\[([^<>]*?)\]\]>|([^<]*+))",
    re.DOTALL,
)


def locations(text: str) -> Iterator[str]:
    for match in _LOCATION.finditer(text):
        if match[1] or match[2]:
            yield match[1] or unescape(match[2])


def news_entries(text: str, url: str, clock: Clock) -> list[Item]:
    """The posts that a news sitemap dates. A plain sitemap has none: `lastmod` is no published time."""
    if "publication_date" not in text:
        return []
    entries = []
    for entry in (entry for root in parse(text).all("urlset") for entry in root.all("url")):
        address = canonical(entry.text_of("loc"), url)
        for news in entry.all("news")[:1]:
            published_at = parse_date(news.text_of("publication_date"), clock)
            if address and address != url:
                entries.append(Item(tidy(news.text_of("title")), [], address, published_at))
    return entries
