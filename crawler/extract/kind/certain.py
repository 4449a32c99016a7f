"""The kinds of page that need no weighing."""

import re
from typing import NamedTuple

from shardcrawl.crawler.extract.kind.features import address_of, has_listing_url
from shardcrawl.crawler.extract.kind.wording import is_error_headline
from shardcrawl.crawler.extract.model import PageKind
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.outline import Outline

NOTICE_PROSE = 1000  # A page with more text than this is no error page, whatever its headline.

_LOGIN = re.compile(
    r"(?:(?:user|member|please) )?(?:log ?[io]n|sign ?(?:in|up)|register|create (?:an )?account|anmeld\w+"
    r"|connexion)(?:$|\W+(?:to|or|with|required)\b|\s*[^\w\s])|.{0,6}(?:登[录陆入錄]|注册)$",
    re.IGNORECASE,
)
_LATER_PAGE = re.compile(
    r"[?&](?:page|pn)=(?!1(?:&|$))\d|[?&]start=[1-9]|/page[-/]?(?!1/?$)\d+/?$|thread-\d+-(?!1-)\d+-\d|[?&]authorid="
    r"|[?&]ordertype=1|topic=\d+\.[1-9]"
)
_THREAD = re.compile(r"thread|topic|/[td]/|/questions/|[?&]tid=|read\.php")


class Verdict(NamedTuple):
    kind: PageKind
    why: str
    sure: bool = True


# Its first poster did not start the thread, and would make a second row.
LATER_THREAD_PAGE = Verdict(PageKind.LISTING, "it is a later page of a thread")


def _is_later_thread_page(document: Document) -> bool:
    address = address_of(document.url)
    return bool(_LATER_PAGE.search(address) and _THREAD.search(address)) and document.is_forum


def certain_kind(document: Document, title: str, *, signed: bool, listed: bool) -> Verdict | None:
    """`signed` says that a byline is shown, and `listed` that a feed named this page as an entry."""
    if not signed and len(title) < 100:
        if _LOGIN.match(title) and document.tree.css_first("input[type=password i]") is not None:
            return Verdict(PageKind.LOGIN, "it asks for a password")
        is_message = is_error_headline(title) and not (listed and document.articles)
        if is_message and not Outline(document).has_prose(NOTICE_PROSE):
            return Verdict(PageKind.ERROR, "its headline is an error message")
    if "error404" in document.body_classes:
        return Verdict(PageKind.ERROR, "its body has the class error404")
    if _is_later_thread_page(document):
        return LATER_THREAD_PAGE
    # Some engines also publish feeds of their tags and sections.
    if listed and not has_listing_url(document):
        return Verdict(PageKind.POST, "a feed lists it")
    if not title:
        return Verdict(PageKind.OTHER, "it has no headline", sure=False)
    return None
