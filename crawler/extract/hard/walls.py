"""Tells a page that stands in for the one that was asked for."""

import re
import zlib
from datetime import timedelta

from shardcrawl.crawler.extract.date.written import Clock
from shardcrawl.crawler.extract.hard.visible import Visible
from shardcrawl.crawler.extract.kind.wording import CHALLENGE, CONSENT, GONE, LOGIN, THROTTLE
from shardcrawl.crawler.extract.model import Page, PageKind, Wall
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import width
from shardcrawl.crawler.extract.urls import path_and_query

_NOTICE_WIDTH = 400
_NOTICE_LINKS = 8
_MESSAGE_WIDTH = 10
_EMPTY_LIST = re.compile(
    r"\bno (?:\w+ )?(?:posts|results|entries|articles|events)|暂无|没有.{0,4}(?:文章|内容)",
    re.I,
)
_UNWRITTEN = re.compile(r"\W*(?:coming soon|under construction|.{0,6}建设中|敬请期待)\W*", re.IGNORECASE)
_CHALLENGE_SCRIPT = re.compile(r"_cf_chl_opt|anubis_challenge|px-captcha|captcha-delivery\.com|acw_sc__v2")
_SETS_COOKIE_AND_RELOADS = re.compile(r"document\.cookie\s*=[^<]{0,500}location\.reload\(")
_LATER = re.compile(
    r"(?:try|come back|retry)(?: again)? (?:later|in |after |shortly|soon)|slow down"
    r"|稍[后候後等].{0,3}再|休息一下",
    re.IGNORECASE,
)
_OF_CONSENT = re.compile(r"cookie|consent|privacy|datenschutz|隐私", re.IGNORECASE)
_AGREE = re.compile(r"accept|agree|allow|akzeptieren|zustimmen|acept|同意|接受", re.IGNORECASE)
_ABOUT_COMMENTS = re.compile(r"comment|reply|评论|留言|回复", re.IGNORECASE)
_VARYING = re.compile(r"[!-~]*[\d/][!-~]*")  # Times, addresses, paths and request ids.


def kind_of(wall: Wall) -> PageKind:
    return PageKind.LOGIN if wall is Wall.LOGIN else PageKind.ERROR


def by_wording(
    page: Page, document: Document, visible: Visible, html: str, clock: Clock, *, is_shell: bool
) -> Wall | None:
    """For a short page with no byline."""
    is_notice, title = _is_notice(visible), page.title[:200]
    if is_notice and (_CHALLENGE_SCRIPT.search(html) or _SETS_COOKIE_AND_RELOADS.search(html)):
        return Wall.CHALLENGE
    if page.kind is PageKind.LOGIN:
        return Wall.LOGIN
    # A shell may hold the message that it shows if its API fails.
    said = f"{title}\n{visible.text}" if is_notice and not is_shell else title
    is_dated = _is_dated(page, clock)  # Then it is about its subject.
    signs = bool(THROTTLE.search(said)) + bool(_LATER.search(said))
    if (is_notice or page.kind is PageKind.ERROR) and signs > is_dated and not GONE.search(title):
        return Wall.THROTTLE
    if is_shell or is_dated:
        return None
    if (is_notice or page.kind is PageKind.ERROR) and not _ABOUT_COMMENTS.search(said):
        if LOGIN.search(said):
            return Wall.LOGIN
        if CHALLENGE.search(said):
            return Wall.CHALLENGE
    return Wall.CONSENT if _asks_consent(title, document, visible) else None


def _asks_consent(title: str, document: Document, visible: Visible) -> bool:
    """A cookie notice beside an article or a list is no wall."""
    if visible.titles > 3:
        return False
    if not (visible.text or visible.links):
        return bool(CONSENT.search(visible.banner))
    article = document.tree.css_first("article")
    text = visible.text if article is None else article.text()
    is_all_about_it = width(text) <= _NOTICE_WIDTH or len(_OF_CONSENT.findall(text)) >= 3
    if not (CONSENT.search(title) or (CONSENT.search(text) and is_all_about_it and visible.titles < 2)):
        return False
    return bool(_AGREE.search(" ".join([visible.text, visible.banner, *visible.links])))


def is_unwritten(page: Page, visible: Visible) -> bool:
    """Such a page stands at many URLs too, but no wait would end it."""
    return _is_notice(visible) and any(map(_UNWRITTEN.fullmatch, (page.title, visible.text)))


def notice_digest(page: Page, document: Document, visible: Visible, clock: Clock) -> int | None:
    """A checksum by which one short page is known at many URLs. None if it cannot be a wall."""
    has_message = width(visible.text.replace(page.title, "", 1).strip()) >= _MESSAGE_WIDTH
    if not (has_message and _is_notice(visible)) or _is_dated(page, clock):
        return None
    if any(GONE.search(text) or _EMPTY_LIST.search(text) for text in (page.title[:200], visible.text)):
        return None
    # The pages of a calendar differ only in their links. A wall's may carry the way back.
    own_name = path_and_query(document.url)[0].rstrip("/").rpartition("/")[2] or "/"
    hrefs = (anchor.attrs.get("href") or "" for anchor in document.anchors)
    others = [href for href in hrefs if own_name not in href.partition("?")[2]]
    said = "\n".join([page.title, _VARYING.sub("", visible.text), *others])
    return zlib.crc32(said.encode(errors="replace"))


def _is_notice(visible: Visible) -> bool:
    return width(visible.text) <= _NOTICE_WIDTH and len(visible.links) <= _NOTICE_LINKS and visible.titles < 2


def _is_dated(page: Page, clock: Clock) -> bool:
    """A wall may show the time of the visit."""
    if page.published_at is None or clock.now is None:
        return page.published_at is not None
    return page.published_at.toordinal() < (clock.now - timedelta(days=1)).toordinal()
