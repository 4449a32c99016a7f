"""Fetches the examples of a site, and keeps a lesson in its rule."""

import re
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import chain, islice, zip_longest

from shardcrawl.crawler.download.single import Fetched, fetch_pages
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.urls import canonical, path_and_query, start_url
from shardcrawl.crawler.sites import NewSite, Site, Sites
from shardcrawl.crawler.teach.examples import Example, Examples, Lesson
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ShardcrawlError
from shardcrawl.pipelines.hosts import bare_host, origin_of, site_of
from shardcrawl.pipelines.store import Store

OTHERS = 4
SEARCHED_IDS = 100_000  # No index finds a host's rows, so only those near the taught post's are searched.
LISTED_POSTS = 200


def gather(
    config: Config,
    store: Store,
    url: str,
    others: Sequence[str] = (),
    *,
    trusted: bool = False,
    rule: SiteRule | None = None,
) -> Examples:
    """The page at `url` and a few more of its site: `others`, stored posts, or else pages that it links to.

    `rule` stands in for the listed site's. It blocks, and needs a thread that runs no event loop.
    Raises `ShardcrawlError` if `url` or one of `others` gives no page.
    """
    url = start_url(url)
    site = Sites(store).covering(url)
    rule = rule or (site.rule if site else plain_rule(url))
    if site and site.trusted:  # Its trust covers its start hosts, but not the further `hosts` of its rule.
        start_sites = set(map(site_of, site.rule.start))
        trusted = trusted or all(site_of(start_url(each)) in start_sites for each in (url, *others))
    urls = list(others) or _spread(url, _stored_urls(store, url))
    # One call keeps the site's delay between all the requests.
    taught, *results = fetch_pages(config, [url, *urls], rule, trusted=trusted)
    for named in (taught, *results[: len(others)]):
        if isinstance(named, ShardcrawlError):
            raise named
    assert isinstance(taught, Fetched)
    if not urls:
        links = filter(rule.in_scope, Example(taught).read(rule).links)
        time.sleep(config.number("DOWNLOAD_DELAY") if rule.delay is None else rule.delay)
        results = fetch_pages(config, _spread(taught.request.url, links), rule, trusted=trusted)
    now = datetime.now(UTC)
    pages = tuple(Example(each, now) for each in (taught, *results) if isinstance(each, Fetched))
    return Examples(pages, rule, trusted)


def save(store: Store, lesson: Lesson) -> Site:
    """Adds the lesson to the rule of its site. A site that is not listed is added, paused, to hold it."""
    sites = Sites(store)
    if sites.covering(lesson.url) is None:
        sites.add([NewSite.at(plain_rule(lesson.url).start[0], paused=True)], trusted=lesson.trusted)
    with sites.writing():  # Two lessons that are saved at once both hold.
        site = sites.covering(lesson.url)
        assert site
        sites.set_rule(site.key, lesson.applied_to(site.rule))
        return sites.by_keys([site.key])[site.key]


def plain_rule(url: str) -> SiteRule:
    """The rule of a site that has none."""
    return SiteRule([f"{origin_of(url)}/"])


def _stored_urls(store: Store, url: str) -> list[str]:
    middle = next((row.id for row in store.posts_at(url)), store.last_id())
    rows = store.rows(
        max(0, middle - SEARCHED_IDS),
        LISTED_POSTS,
        before_id=middle + SEARCHED_IDS,
        descending=True,
        host=bare_host(url),
        show="current",
    )
    return [address for row in rows if (address := canonical(row.url))]


def _spread(url: str, urls: Iterable[str]) -> list[str]:
    """Some URLs with the shape of `url` and some of the site's commonest other shape, taken in turn."""
    by_shape: dict[str, list[str]] = {}
    for each in dict.fromkeys(urls):
        if each != url and site_of(each) == site_of(url) and path_and_query(each) != ("/", ""):
            by_shape.setdefault(_shape(each), []).append(each)
    alike = by_shape.pop(_shape(url), [])
    unlike = max(by_shape.values(), key=len, default=[])
    in_turn = chain(alike[:1], *zip_longest(alike[1:], unlike))
    return list(islice(filter(None, in_turn), OTHERS))


def _shape(url: str) -> str:
    """Its folder and the names of its parameters, with any number as 0."""
    path, query = path_and_query(url)
    return re.sub(r"\d+", "0", path.rstrip("/").rpartition("/")[0]) + re.sub(r"=[^&]*", "", query)
