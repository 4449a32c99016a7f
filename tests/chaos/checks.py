"""What must hold after a round. Each check yields one line for each thing that is wrong."""

import itertools
from collections import Counter
from contextlib import closing

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.naming import url_of
from shardcrawl.pipelines import trends
from shardcrawl.pipelines.search.indexer import Indexer
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.search.results import Finder
from shardcrawl.pipelines.store.verify import verify
from tests.chaos.blog import CRAWL_DELAY_S, LONG_429, LONG_RETRY_AFTER_S, RETRY_AFTER_S, TIMEOUT_S, WORD, Post

_ALL = 10_000
_CLOCK_SLACK_S = 0.001  # The frontier keeps wall-clock time, and the site's log monotonic time.


def rows_match_the_sites(rows, urls):
    """`urls` has each true post, and the places where it stands."""
    stored = Counter(Post(row.title, row.author) for row in rows)
    for post in urls:
        if not stored[post]:
            yield f"lost: {post.title!r} at {min(urls[post])}"
        elif stored[post] > 1:
            yield f"stored {stored[post]} times: {post.title!r}"
    for row in rows:
        if row.url not in urls.get(Post(row.title, row.author), ()):
            yield f"not on the site: row {row.id}, {row.title!r} by {row.author!r} at {row.url}"


def posts_are_whole(store, urls, old_titles):
    """Each post has all its URLs and versions, and no other row holds any text."""
    rows = list(store.scan())
    if [row.id for row in rows] != list(range(1, len(rows) + 1)):
        yield "ids have gaps"
    current = {row.post_id: Post(row.title, row.author) for row in rows if row.is_current}
    for post_id, stored_urls in store.urls(current).items():
        post = current[post_id]
        if post in urls and set(stored_urls) != urls[post]:
            yield f"wrong URLs: {post.title!r} has {stored_urls}, and stands at {sorted(urls[post])}"
        earlier = [row.title for row in rows if row.post_id == post_id and not row.is_current]
        if earlier != ([old_titles[post]] if post in old_titles else []):
            yield f"wrong versions: {post.title!r} has {earlier}"
    for row in rows:
        if row.post_id not in current and (row.title or row.author or row.url):
            yield f"not erased: row {row.id}, {row.title!r}"


def store_verifies(store, moved_to):
    yield from (f"verify: {problem}" for problem in verify(store).problems)
    if (server := store.shards()[0].server or "primary") != moved_to:
        yield f"the first shard is on {server}, and was moved to {moved_to}"


def counts_match(store, config, rows):
    trends.update(store, config)
    for by in ("author", "host", "title"):
        counted = Counter({trend.value: trend.count for trend in trends.top(store, by, limit=_ALL)})
        true = Counter(getattr(row, by) for row in rows)
        if counted != true:
            yield f"counts by {by}: too many {dict(counted - true)}, too few {dict(true - counted)}"
    terms = {trend.value: trend.count for trend in trends.top(store, "term", limit=_ALL)}
    if terms.get(WORD) != len(rows):
        yield f"counts by term: {terms.get(WORD)} of {len(rows)}"
    if (total := sum(point.count for point in trends.series(store, None))) != len(rows):
        yield f"counts by hour: {total} of {len(rows)}"


def search_matches(store, config, rows):
    wanted = {Query(WORD): rows}
    for author in {row.author for row in rows}:
        wanted[Query(author=author)] = [row for row in rows if row.author == author]
    with Indexer(config, store.location) as indexer:
        indexer.catch_up(store)
        for query, true in wanted.items():
            found = Finder(store, indexer.snapshot).page(query, limit=_ALL).items
            if sorted(item.url for item in found) != sorted(row.url for row in true):
                yield f"search for {query.words or query.author!r}: {len(found)} results, {len(true)} rows"


def frontier_is_drained(config):
    with closing(open_frontier(config, read_only=True)) as frontier:
        status = frontier.status()
    for spider in status.spiders:
        if spider.queued or spider.leased:
            yield f"left in the frontier: {spider}"
    for letter in status.dead_letters:
        yield f"dead letter: {url_of(letter.payload)}: {letter.cause}"


def hosts_were_spared(answers, delay_s, slots):
    """`answers` is the sites' own log: each hit and its trouble. The first host has a Crawl-delay."""
    for host in sorted({hit.host for hit, _ in answers}):
        own = [(hit, trouble) for hit, trouble in answers if hit.host == host]
        yield from (f"forbidden by robots.txt: {_name(hit)}" for hit, _ in own if hit.path == "/private")
        for (before, trouble), (after, _) in itertools.pairwise(own):
            knows_rules = host == "127.0.0.1" and not before.path == after.path == "/robots.txt"
            least_s = max(delay_s, CRAWL_DELAY_S if knows_rules else 0)
            # With more than one at a time, others are rightly on their way when the 429 is sent.
            if trouble == "host answers 429" and (least_s or slots == 1):
                least_s, rule = RETRY_AFTER_S, "Retry-After"
            elif trouble == LONG_429:
                least_s, rule = LONG_RETRY_AFTER_S, "Retry-After"
            else:
                rule = "the delay"
            gap_s = after.began - _end(before)
            if least_s and gap_s < least_s - _CLOCK_SLACK_S:
                yield f"{rule} is {least_s} s: {_name(after)} came {gap_s:.3f} s after {_name(before)}"
        for index, (hit, _) in enumerate(own):
            if sum(_end(earlier) > hit.began for earlier, _ in own[:index]) >= slots:
                yield f"too many at once: {_name(hit)}"


def _end(hit):
    """A node may have given up on a slow answer long before its last byte was written."""
    return hit.ended if hit.ended and hit.ended - hit.began < TIMEOUT_S / 3 else hit.began


def _name(hit):
    return f"{hit.host}{hit.path} from {hit.headers['user-agent']}"
