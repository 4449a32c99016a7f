"""The lists of posts that WordPress and Discourse offer as JSON.

They give only addresses. Each post is read from its own page, so its key is the same however it is found.
"""

import re
from typing import Any
from urllib.parse import quote

from shardcrawl.crawler.extract.links import Relations
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.urls import canonical

_WORDPRESS_PAGE = 100  # The most that it gives at once.
_WORDPRESS_LIST = re.compile(r"wp(?:/|%2F)v2(?:/|%2F)posts/?(?:[?&]|$)")
_PAGE_NUMBER = re.compile(r"(?<=[?&])page=(\d{1,9})\b")


def offered_by(document: Document, relations: Relations) -> str | None:
    """The first page of the list, if the page says that its site has one."""
    for words, _, href in relations:
        if words == ["https://api.w.org/"]:
            joint = "&" if "?" in href else "?"  # Without pretty links, the root is /?rest_route=/.
            query = f"per_page={_WORDPRESS_PAGE}&_fields=link&page=1"
            return canonical(f"{href.rstrip('/')}/wp/v2/posts{joint}{query}", document.base)
    if document.first("generator").startswith("Discourse"):
        root = document.first("discourse-base-uri").rstrip("/")
        return canonical(f"{root}/latest.json?order=created&page=0", document.base)
    return None


def listed(data: Any, url: str, relations: Relations) -> tuple[list[str], str | None] | None:
    """The addresses of the posts, and of the next page if any. None if `data` is no such list."""
    if isinstance(data, list) and _WORDPRESS_LIST.search(url):
        links = [
            post["link"] for post in data if isinstance(post, dict) and isinstance(post.get("link"), str)
        ]
        neighbours = {word for words, _, _ in relations for word in words} & {"next", "prev"}
        goes_on = "next" in neighbours if neighbours else len(data) >= _WORDPRESS_PAGE
        return links, _next_page(url, 1) if links and goes_on else None
    listing = data.get("topic_list") if isinstance(data, dict) else None
    if isinstance(listing, dict) and isinstance(listing.get("topics"), list):
        root = url.partition("?")[0].rpartition("/")[0]
        links = [
            f"{root}/t/{quote(str(topic.get('slug') or 'topic'), '%', errors='replace')}/{topic['id']}"
            for topic in listing["topics"]
            if isinstance(topic, dict) and isinstance(topic.get("id"), int)
        ]
        return links, _next_page(url, 0) if links and listing.get("more_topics_url") else None
    return None


def _next_page(url: str, first_number: int) -> str:
    if _PAGE_NUMBER.search(url):
        return _PAGE_NUMBER.sub(lambda match: f"page={int(match[1]) + 1}", url)
    return f"{url}{'&' if '?' in url else '?'}page={first_number + 1}"
