"""A post that runs over several pages is one post, at its first page."""

import re
from typing import NamedTuple

from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import tidy
from shardcrawl.crawler.extract.urls import canonical, path_and_query

_IN_QUERY = re.compile(r"[?&](?:page|pages|pageno|pagenum|pn|pg|cpage)=(\d{1,3})(?=&|$)", re.IGNORECASE)
_IN_PATH = re.compile(r"(?:[_-]p?|/page[/-]?|/)(\d{1,3})(\.[a-z]{3,5}|/)?$")
_NUMBER_IN_TITLE = re.compile(
    r"[\s_|:,–—-]*(?:[(（\[【]?\s*(?:第\s*(?P<chinese>\d{1,3}|[一二三四五六七八九十]{1,3})\s*[页頁]"
    r"|\b(?:page|seite|página) (?P<page>\d{1,3})(?: (?:of|von|de) \d+)?)\s*[)）\]】]?"
    r"|[(（\[【]\s*(?P<bare>\d{1,3})(?:\s*/\s*\d+)?\s*[)）\]】])$",
    re.IGNORECASE,
)
_PAGER_LABEL = re.compile(
    r"\W*(?:(?:page |第)?\d{1,3}[页頁]?|[上下前后]一?[页頁]|(?:prev(?:ious)?|next|first) page)\W*",
    re.IGNORECASE,
)
_REPLY = re.compile(r"(?<=[?&])(?:post|p|reply|comment|replytocom|pid)=\d+(?:&|$)")
_THREAD = re.compile(
    r"/(?:threads?|topics?|t|d|discussions?|questions)/[^?]*\d|[?&](?:t|tid|topic|thread)=\d"
)
_OWN_NAME = re.compile(r"[\d%-]")
_SCRIPT = re.compile(r"/[^/\d]*\.(?:php|aspx?|jsp|do|cgi)$")
_HOME_PATH = re.compile(r"/(?:(?:index|default)\.\w+)?")


class _Place(NamedTuple):
    number: int
    first_url: str
    is_sure: bool  # The URL calls the number a page's. In `/post/2` it may be the post's own.


def first_page(url: str, title: str, document: Document) -> str | None:
    """Where the post begins, if `url` is one of its later pages."""
    place = _place_of(url)
    if place is None or place.number < 2:
        return None
    numbered = _NUMBER_IN_TITLE.search(title[-60:])
    pager = _pager(document)
    if place.first_url in pager:
        return place.first_url
    # The "previous page" of /post/2 may be /post/1, which is another post.
    if numbered or place.is_sure or _OWN_NAME.search("".join(path_and_query(place.first_url))):
        for url_in_pager in pager:
            if _place_of(url_in_pager) == place._replace(number=1):
                return url_in_pager
    if place.is_sure or (numbered and not numbered["bare"]):
        return place.first_url
    # "(2)" may also count the parts of a series. Those have no page without a number.
    if numbered and numbered["bare"] == str(place.number):
        is_file = not place.first_url.endswith("/") and "." in place.first_url.rpartition("/")[2]
        links = (canonical(anchor.attrs.get("href") or "", document.base) for anchor in document.anchors)
        has_own_id = re.search(r"\d\.\w+$", place.first_url)
        if is_file and (has_own_id or place.first_url in links):
            return place.first_url
    return None


def as_whole(url: str, title: str, document: Document) -> tuple[str, str]:
    """The URL and the title of a first page, without the number that says so."""
    place = _place_of(url) if "=1" in url else None
    if place and place.number == 1 and place.is_sure:
        url = place.first_url
    numbered = _NUMBER_IN_TITLE.search(title, max(0, len(title) - 60))
    if (
        numbered
        and numbered.start()
        and (numbered["chinese"] or numbered["page"] or numbered["bare"]) in ("1", "一")
    ):
        places = map(_place_of, _pager(document))
        if any(
            each and each.number == 2 and url.startswith(each.first_url.rpartition(".")[0]) for each in places
        ):
            title = title[: numbered.start()]
    return url, title


def without_reply(url: str) -> str:
    """A thread's own URL, from the link to one of its replies."""
    if "=" not in url or not _THREAD.search(url):
        return url
    return _REPLY.sub("", url).rstrip("?&")


def _place_of(url: str) -> _Place | None:
    if match := _IN_QUERY.search(url):
        rest = url[match.end() :]
        first_url = url[: match.start()] + (match[0][0] + rest[1:] if rest else "")
        # In /view.php?page=2, the number may be all that names the post.
        is_sure = "?" in first_url or not _SCRIPT.search(first_url)
    elif match := _IN_PATH.search(url):
        first_url = url[: match.start()] + (match[2] or "")
        is_sure = False
    else:
        return None
    if first_url.count("/") < 3:
        return None
    path, query = path_and_query(first_url)
    if not query and (_HOME_PATH.fullmatch(path) or path.rpartition("/")[2].startswith(".")):
        return None  # In /index.php?page=2, the number is all that names the post.
    return _Place(int(match[1]), first_url, is_sure)


def _pager(document: Document) -> list[str]:
    """The targets of the links that are labelled as pages."""
    hrefs = (
        anchor.attrs.get("href") or ""
        for anchor in document.anchors
        if _PAGER_LABEL.fullmatch(tidy(anchor.text()[:100]))
    )
    return [url for href in hrefs if (url := canonical(href, document.base))]
