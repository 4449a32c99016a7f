"""The sites of a `watch` round. They publish in bursts, which often outrun their feeds and front pages."""

import html
import time
import zlib
from dataclasses import dataclass, field, replace

from shardcrawl.crawler.sites import NewSite
from tests.chaos.blog import Blog
from tests.support.site import Reply, listing

_FIRST_POSTS = 4  # No more than a feed shows, so a site that is added with no archive owes them all.
_PER_PAGE = 5
_MOST_UNREAD = 16  # A host waits with its next burst, so that posts are still to come when a fault strikes.
_PATIENCE_S = 8  # It waits no longer than this, since the unread posts may be lost ones.
_FAILING_SHARE = 0.06  # Of the requests for a feed or a front page, so many begin a run of failures.
_FEED_LINK = '<link rel="alternate" type="application/rss+xml" href="/feed">'


@dataclass
class _Host:
    number: int
    start: str  # The path by which it is added.
    feed_size: int  # 0 for no feed.
    archive: bool
    shown: int  # How many of its posts are published.
    posts: list = field(default_factory=list)  # Each one's link, URL and title. The oldest is first.
    is_watched: bool = False  # A conditional request has shown that its first poll was recorded.
    burst_at: float = 0.0
    polls: int = 0


class LiveBlog(Blog):
    """`publish` must be called again and again. With `all_archives`, no site is added without its archive."""

    def __init__(self, random, hosts, posts_a_host, all_archives):
        self._hosts = {}
        self._news = []
        self._kinds = [("/", 4), *random.sample([("/", 0), ("/feed", 4), ("/", 6)], 3)]
        self._all_archives = all_archives
        super().__init__(random, hosts, posts_a_host)

    @property
    def new_sites(self):
        return [
            NewSite.at(self.site.url(host.start, host.number), archive=host.archive)
            for host in self._hosts.values()
        ]

    @property
    def is_complete(self):
        return all(host.shown == len(host.posts) for host in self._hosts.values())

    @property
    def polls(self):
        """How often each host was polled."""
        return [host.polls for host in self._hosts.values()]

    def publish(self):
        now = time.monotonic()
        for host in self._hosts.values():
            unread = sum(url not in self.served for _, url, _ in host.posts[: host.shown])
            wait_s = _PATIENCE_S if unread > _MOST_UNREAD else 0
            if (host.archive or host.is_watched) and now >= host.burst_at + wait_s:
                self.burst(host, self._random.choice((1, 1, 2, 3, 7, 12)))

    def burst(self, host, count):
        count = min(count, len(host.posts) - host.shown)
        host.shown += count
        host.burst_at = time.monotonic() + self._random.uniform(0.3, 1.8)
        self.landed["overrun source"] += count > (host.feed_size or _PER_PAGE)

    def fail_polls(self, hit):
        """The next poll like `hit` fails, as does its retry. New posts push out what it showed."""
        self._troubles[self._url_of(hit)] += ["host answers 503"] * 2
        self.burst(self._hosts[hit.host], 7)

    def is_news(self, hit):
        """Whether it is a poll that was shown something new."""
        return any(hit is each for each in self._news)

    def _add_posts(self, number, count):
        archive = self._all_archives or self._random.random() < 0.6
        first = self._random.randint(_FIRST_POSTS, 12) if archive else _FIRST_POSTS
        host = self._hosts[f"127.0.0.{number}"] = _Host(number, *self._kinds[number - 1], archive, first)
        for index in range(count):
            link, url = self._add_post(number, index, []), self.site.url(f"/post/{index}", number)
            title = next(post.title for post, urls in self.urls.items() if url in urls)
            host.posts.append((link, url, title))

    def _reply_to(self, hit):
        host = self._hosts[hit.host]
        newest_first = host.posts[: host.shown][::-1]
        if hit.path == "/feed" and host.feed_size:
            reply = _feed(newest_first[: host.feed_size])
        elif hit.path == "/" or hit.path.startswith("/page/"):
            reply = _listing(newest_first, int(hit.path.rpartition("/")[2] or 1), host.feed_size)
        else:
            return super()._reply_to(hit)
        if hit.path in ("/", "/feed"):
            host.polls += 1
            if self._random.random() < _FAILING_SHARE:
                failures = self._random.choices(("host resets", "host answers 503"), k=2)
                self._troubles[self._url_of(hit)] += failures[: self._random.randint(1, 2)]
        tag = f'"{zlib.crc32(reply.body.encode())}"'
        host.is_watched |= "if-none-match" in hit.headers
        if hit.headers.get("if-none-match") == tag:
            return Reply(status=304)
        if "if-none-match" in hit.headers:
            self._news.append(hit)
        return replace(reply, headers=reply.headers | {"ETag": tag})


def _feed(posts):
    items = "".join(
        f"<item><title>{html.escape(title)}</title><link>{link}</link></item>" for link, _, title in posts
    )
    body = f'<rss version="2.0"><channel><title>News</title>{items}</channel></rss>'
    return Reply(body, headers={"Content-Type": "application/rss+xml; charset=utf-8"})


def _listing(posts, number, has_feed):
    links = [link for link, _, _ in posts[(number - 1) * _PER_PAGE : number * _PER_PAGE]]
    older = [f"/page/{number + 1}"] if len(posts) > number * _PER_PAGE else []
    return Reply(listing(["/", *links, *older], head=_FEED_LINK if has_feed else ""))
