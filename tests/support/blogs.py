"""Blogs that gain posts while they are watched. Each is one host of a loopback `Site`."""

import time
import zlib
from datetime import UTC, datetime
from email.utils import format_datetime, formatdate

from tests.support.site import Reply, page


class Blog:
    """A paged home page and a feed, with ETags. Its attributes may be changed at any time."""

    def __init__(self, name, posts=0, *, feed=True, window=5, per_page=5):
        self.name = name
        self.has_feed = feed
        self.window = window
        self.per_page = per_page
        self.author = "Ann Lee"
        self.lies = False  # It answers 304 to every conditional request.
        self.feed_ends_at = None  # The feed shows no post from this number on.
        self.validator = "ETag"
        self.pager = "/page/"
        self.special = {}  # Answers by path, which go before all others. "*" is every path but robots.txt.
        self.posts = []
        for number in range(posts):
            self.publish(time.time() - 3600 * (posts - number))

    def publish(self, at=None, count=1):
        for _ in range(count):
            title = f"{self.name} story number {len(self.posts)}"
            self.posts.append({"title": title, "author": self.author, "at": at or time.time()})

    def titles(self, first=0):
        return {post["title"] for post in self.posts[first:]}

    def __call__(self, hit):
        if hit.path in self.special:
            answer = self.special[hit.path]
            return answer(hit) if callable(answer) else answer
        if hit.path == "/robots.txt":
            return None
        if "*" in self.special:
            return self.special["*"]
        body = self._body(hit.path)
        if body is None:
            return None
        value, asked = f'"{zlib.crc32(body.encode())}"', hit.headers.get("if-none-match")
        if self.validator == "Last-Modified":
            value = formatdate(len(self.posts), usegmt=True)
            asked = hit.headers.get("if-modified-since")
        if asked and (asked == value or self.lies):
            return Reply(status=304)
        kind = "application/rss+xml" if hit.path == "/feed" else "text/html"
        return Reply(body, headers={self.validator: value, "Content-Type": kind})

    def _body(self, path):
        folder, _, number = path[1:].partition("/")
        if path == "/feed" and self.has_feed:
            return self._feed()
        if path == "/" or path.startswith(self.pager):
            return self._listing(int(path[len(self.pager) :] or 1))
        if folder == "post" and int(number) < len(self.posts):
            post = self.posts[int(number)]
            moment = datetime.fromtimestamp(post["at"], UTC).isoformat()
            return (
                f'<!doctype html><html><head><title>{post["title"]}</title><meta property="og:type" '
                f'content="article"><meta property="article:published_time" content="{moment}"></head><body>'
                f'<nav><a href="/">Home</a></nav><article><h1>{post["title"]}</h1>'
                + (f'<p class="byline">By <a rel="author">{post["author"]}</a></p>' if post["author"] else "")
                + f"<p>{'Some words about the matter, and then some more. ' * 8}</p></article></body></html>"
            )
        return None

    def _listing(self, number):
        newest = len(self.posts) - 1 - (number - 1) * self.per_page
        links = [f"/post/{n}" for n in range(newest, max(-1, newest - self.per_page), -1)]
        older = [f"{self.pager}{number + 1}"] * (newest >= self.per_page)
        head = '<link rel="alternate" type="application/rss+xml" href="/feed">' * self.has_feed
        return page("Archive", None, links + older, head)

    def _feed(self):
        shown = list(enumerate(self.posts[: self.feed_ends_at]))[-self.window :]
        items = "".join(
            f"<item><title>{post['title']}</title><link>/post/{number}</link>"
            f"<pubDate>{format_datetime(datetime.fromtimestamp(post['at'], UTC))}</pubDate></item>"
            for number, post in reversed(shown)
        )
        return f'<rss version="2.0"><channel><title>{self.name}</title>{items}</channel></rss>'


def by_host(blogs):
    """The `pages` of a `Site` whose host number n is `blogs[n - 1]`."""
    return lambda hit: blogs[int(hit.host.rpartition(".")[2]) - 1](hit)
