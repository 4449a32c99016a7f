"""One set of cookie jars for all nodes of a crawl, so that a login on one holds on the others."""

import contextlib
import json
from collections.abc import Callable, Mapping
from functools import cached_property
from http.cookiejar import Cookie
from typing import Any
from weakref import WeakSet

from scrapy import Request
from scrapy.http import Response

from shardcrawl.crawler.frontier import notes
from shardcrawl.crawler.node.channel import Channel
from shardcrawl.crawler.node.membership import Membership
from shardcrawl.pipelines.hosts import host_of

_Texts = dict[str, str]  # Cookies as a note holds them.


class SharedCookies:
    """A note holds the cookies of one jar for one registered domain. `jars` are the cookie middleware's."""

    def __init__(self, channel: Channel, membership: Membership, jars: Mapping[Any, Any]) -> None:
        self._channel = channel
        self._membership = membership
        self._jars = jars
        self._shared: dict[str, _Texts] = {}  # Each note, as last read.
        self._given_cookies: WeakSet[Request] = WeakSet()

    def response_downloaded(self, response: Response, request: Request) -> None:
        if b"Set-Cookie" in response.headers:
            self._given_cookies.add(request)

    async def load(self, request: Request) -> None:
        """Before a download: put what other nodes were given into this node's jar."""
        if not request.meta.get("dont_merge_cookies"):
            key = self._key(request)
            if note := await self._channel.call(lambda frontier: notes.COOKIES.get(frontier, key)):
                self._take(request, key, note.by_place)

    async def save(self, request: Request) -> None:
        """After a download, and before any page that it leads to is queued: share what it changed."""
        if not (request.cookies or request in self._given_cookies):
            return
        key, own = self._key(request), self._in_jar(request)
        changed = _changed_places(self._shared.get(key, {}), own)

        def merge(note: notes.Cookies | None) -> notes.Cookies:
            texts = dict(note.by_place) if note else {}
            for place in changed:
                texts.pop(place, None)
            return notes.Cookies(texts | {place: own[place] for place in changed if place in own})

        if changed:
            note = await self._channel.call(lambda frontier: notes.COOKIES.update(frontier, key, merge))
            self._take(request, key, note.by_place)

    def _take(self, request: Request, key: str, texts: _Texts) -> None:
        before, self._shared[key] = self._shared.get(key, {}), texts
        if texts == before:
            return
        jar, own = self._jars[request.meta.get("cookiejar")], self._in_jar(request)
        for place in _changed_places(before, texts):
            if own.get(place) != before.get(place):
                continue  # This node has a newer value, which it is about to share.
            if place in texts:
                jar.set_cookie(Cookie(**json.loads(texts[place]), rest={}))
            else:
                with contextlib.suppress(KeyError):
                    jar.clear(*json.loads(place))

    def _in_jar(self, request: Request) -> _Texts:
        domain = self._domain_of(host_of(request.url))
        return {
            json.dumps([cookie.domain, cookie.path, cookie.name]): _as_text(cookie)
            for cookie in self._jars[request.meta.get("cookiejar")]
            # The jar writes a host that has no dot with `.local` after it.
            if f".{cookie.domain}".endswith((f".{domain}", f".{domain}.local"))
        }

    def _key(self, request: Request) -> str:
        domain = self._domain_of(host_of(request.url))
        return f"{self._membership.crawl_id}:{request.meta.get('cookiejar')!r}:{domain}"

    @cached_property
    def _domain_of(self) -> Callable[[str], str]:
        """A host's registered domain, which is the widest that it can set a cookie for."""
        from tldextract import TLDExtract

        split = TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)

        def domain_of(host: str) -> str:
            parts = split(host)
            if parts.ipv4 or parts.ipv6:
                return host
            labels = max(2, parts.suffix.count(".") + 2)
            return ".".join(host.split(".")[-labels:])

        return domain_of


def _as_text(cookie: Cookie) -> str:
    return json.dumps({name: value for name, value in vars(cookie).items() if not name.startswith("_")})


def _changed_places(before: _Texts, after: _Texts) -> list[str]:
    return [place for place in before.keys() | after.keys() if before.get(place) != after.get(place)]
