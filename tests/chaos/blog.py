"""The sites of one round: what is true of them, and how they misbehave.

Each post is linked from one page alone, so one lost link shows as a missing row.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from tests.support.site import Reply, Site, listing, page, redirect

TIMEOUT_S = 3  # The nodes' DOWNLOAD_TIMEOUT.
RETRY_AFTER_S = 1
LONG_RETRY_AFTER_S = 5  # More than a lease, whose expiry would hide the loss of a shorter pause.
LONG_429 = "host answers long 429"
CRAWL_DELAY_S = 0.08  # In the robots.txt of the first host.
WORD = "harbour"  # In every title.

_AUTHORS = ("Ada Byron", "Grace Hopper", "Alan Kay", "王小明", "李华", "𠮷野家明")
_TOPICS = ("Tea 🍵", "分布式爬虫", "数据库笔记", 'It\'s a \\ 100% "test"')
_POSTS_A_LISTING = 8
_TROUBLES = {
    "host hangs": lambda reply: Reply(wait_s=3600),
    "host drips": lambda reply: replace(reply, chunk=100, drip_s=0.04),
    "host resets": lambda reply: Reply(reset=True),
    "host answers 429": lambda reply: Reply("Slow down", 429, {"Retry-After": RETRY_AFTER_S}),
    "host answers 503": lambda reply: Reply("Try later", 503),
}


class Post(NamedTuple):
    title: str
    author: str


class Blog:
    def __init__(self, random, hosts, posts_a_host):
        self.site = Site(self._answer, hosts)
        self.urls = defaultdict(set)  # Each post, and where it stands.
        self.old_titles = {}  # Each post that was edited since the last crawl, and its title then.
        self.erased = set()
        self.answers = []  # Each hit, and the name of its trouble or None.
        self.served = {}  # Each post's page, and when it was first sent whole.
        self.landed = Counter()
        self.long_429s = 0  # The first host gives one to each of so many of its next requests.
        self.long_429_times = []
        self._random = random
        self._pages = {}
        self._post_pages = set()
        self._copies = set()
        for host in range(1, hosts + 1):
            self._add_posts(host, posts_a_host)
            self._add_robots(host)
        self._troubles = defaultdict(list)
        for name in _TROUBLES:
            for url in random.sample(list(self._pages), random.randint(0, 1 if name == "host hangs" else 3)):
                self._troubles[url].append(name)

    @property
    def starts(self):
        return [f"http://{host}:{self.site.port}/" for host in self.site.hosts]

    @property
    def progress(self):
        """The share of the posts' pages that were sent."""
        return len(self.served) / len(self._post_pages)

    def make_past(self):
        """Edit and move some posts. Returns each as an earlier crawl saw it, with its URL then."""
        lone_posts = [post for post, urls in self.urls.items() if len(urls) == 1]
        past = []
        for post in self._random.sample(lone_posts, 12):
            [url] = self.urls[post]
            if self._random.random() < 0.5:
                self.old_titles[post] = f"{post.title} (drfat)"
                past.append((post._replace(title=self.old_titles[post]), url))
                self.landed["edited post"] += 1
            else:
                past.append((post, url.replace("/post/", "/old/")))
                self.urls[post].add(past[-1][1])
                self.landed["moved post"] += 1
        return past

    def forget(self, url):
        """The post at `url` is erased, so the store must not have it, though the site still does."""
        self.erased |= {post for post, urls in self.urls.items() if url in urls}

    def has_heard(self, agent):
        return any(hit.headers["user-agent"] == agent for hit, _ in self.answers)

    def _add_posts(self, host, count):
        random, older = self._random, []
        for first in reversed(range(0, count, _POSTS_A_LISTING)):
            links = []
            for number in range(first, min(count, first + _POSTS_A_LISTING)):
                related = [links.pop()] if links and random.random() < 0.15 else []
                links.append(self._add_post(host, number, related))
            path = f"/page/{first // _POSTS_A_LISTING + 1}" if first else "/"
            self._put(host, path, listing(["/", *links, *older]))
            older = [path, *older[:1]]

    def _add_robots(self, host):
        rules = f"User-agent: *\nDisallow: /private\n{f'Crawl-delay: {CRAWL_DELAY_S}' if host == 1 else ''}\n"
        self._put(host, "/robots.txt", Reply(rules, headers={"Content-Type": "text/plain"}))

    def _add_post(self, host, number, related):
        """Returns the link that leads to it."""
        random, path = self._random, f"/post/{number}"
        url = self.site.url(path, host)
        if self.urls and random.random() < 0.1:
            post = random.choice(list(self.urls))
            self._copies.add(url)
        else:
            post = Post(f"{random.choice(_TOPICS)} at the {WORD} {host}x{number}", random.choice(_AUTHORS))
        self.urls[post].add(url)
        self._post_pages.add(url)
        self._put(host, path, page(*post, ["/", "/private", *related]))
        if random.random() < 0.1:
            self._put(host, f"/go/{number}", redirect(path, random.choice((301, 302))))
            return f"/go/{number}"
        return path

    def _put(self, host, path, answer):
        reply = answer if isinstance(answer, Reply) else Reply(answer)
        self._pages[self.site.url(path, host)] = replace(reply, wait_s=self._random.uniform(0.01, 0.06))

    def _url_of(self, hit):
        return f"http://{hit.host}:{self.site.port}{hit.path}"

    def _reply_to(self, hit):
        return self._pages.get(self._url_of(hit))

    def _answer(self, hit):
        url, reply = self._url_of(hit), self._reply_to(hit)
        trouble = self._troubles[url].pop() if self._troubles.get(url) else None
        if self.long_429s > 0 and hit.host == self.site.hosts[0] and hit.path != "/robots.txt":
            self.long_429_times.append(hit.began)
            self.long_429s -= 1
            # Another fault may kill the reader of the first, and then only a lease's length is promised.
            self.answers.append((hit, "host answers 429" if self.long_429s else LONG_429))
            return Reply("Slow down", 429, {"Retry-After": LONG_RETRY_AFTER_S})
        self.answers.append((hit, trouble))
        if trouble:
            self.landed[trouble] += 1
            reply = _TROUBLES[trouble](reply)
        if url in self._post_pages and url not in self.served and trouble in (None, "host drips"):
            self.served[url] = hit.began
            self.landed["duplicate post"] += url in self._copies
        self.landed["redirect"] += bool(reply and "Location" in reply.headers)
        return reply
