"""Tells a page that stands in for the one that was asked for."""

import re
import zlib

from shardcrawl.crawler.extract.hard.visible import Visible
from shardcrawl.crawler.extract.kind.wording import CHALLENGE, CONSENT, GONE, LOGIN, THROTTLE
from shardcrawl.crawler.extract.model import Page, PageKind, Wall
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import width
from shardcrawl.crawler.extract.urls import path_and_query

_NOTICE_WIDTH = 400
_NOTICE_LINKS = 3
_MESSAGE_WIDTH = 10
_EMPTY_LIST = re.compile(
    r"\bno (?:\w+ )?(?:posts|results|entries|articles|events)|暂无|没有.{0,4}(?:文章|内容)", re.I
)
_CHALLENGE_SCRIPT = re.compile(r"_cf_chl_opt|anubis_challenge|px-captcha|captcha-delivery\.com|acw_sc__v2")
_SETS_COOKIE_AND_RELOADS = re.compile(r"document\.cookie\s*=[^<]{0,500}location\.reload\(")
_AGREE = re.compile(r"accept|agree|allow|akzeptieren|zustimmen|acept|同意|接受", re.IGNORECASE)
_ABOUT_COMMENTS = re.compile(r"comment|reply|评论|留言|回复", re.IGNORECASE)
_VARYING = re.compile(r"[!-~]*[\d/][!-~]*")  # Times, addresses, paths and request ids.


def kind_of(wall: Wall) -> PageKind:
    return PageKind.LOGIN if wall is Wall.LOGIN else PageKind.ERROR


def by_wording(page: Page, document: Document, visible: Visible, html: str, *, is_shell: bool) -> Wall | None:
    """For a short page with no byline."""
    is_notice = _is_notice(visible)
    if is_notice and (_CHALLENGE_SCRIPT.search(html) or _SETS_COOKIE_AND_RELOADS.search(html)):
        return Wall.CHALLENGE
    if page.kind is PageKind.LOGIN:
        return Wall.LOGIN
    # A shell may hold the message that it shows if its API fails, and a dated page is about its subject.
    if is_shell or page.published_at:
        return None
    said = f"{page.title[:200]}\n{visible.text}" if is_notice else page.title[:200]
    if is_notice or page.kind is PageKind.ERROR:
        if THROTTLE.search(said) and not GONE.search(page.title[:200]):
            return Wall.THROTTLE
        if LOGIN.search(said) and not _ABOUT_COMMENTS.search(said):
            return Wall.LOGIN
        if CHALLENGE.search(said) and not _ABOUT_COMMENTS.search(said):
            return Wall.CHALLENGE
    is_all_banner = not visible.text and CONSENT.search(visible.banner)
    if is_all_banner or (CONSENT.search(said) and _AGREE.search(visible.text + visible.banner)):
        return Wall.CONSENT
    return None


def notice_digest(page: Page, document: Document, visible: Visible) -> int | None:
    """A checksum by which one short page is known at many URLs. None if it cannot be a wall."""
    has_message = width(visible.text.replace(page.title, "", 1).strip()) >= _MESSAGE_WIDTH
    if not (has_message and _is_notice(visible)) or page.published_at:
        return None
    if any(GONE.search(text) or _EMPTY_LIST.search(text) for text in (page.title[:200], visible.text)):
        return None
    # The pages of a calendar differ only in their links. A wall's may carry the way back.
    own_name = path_and_query(document.url)[0].rstrip("/").rpartition("/")[2] or "/"
    hrefs = (anchor.attrs.get("href") or "" for anchor in document.tree.tags("a"))
    others = [href for href in hrefs if own_name not in href.partition("?")[2]]
    said = "\n".join([page.title, _VARYING.sub("", visible.text), *others])
    return zlib.crc32(said.encode(errors="replace"))


def _is_notice(visible: Visible) -> bool:
    return width(visible.text) <= _NOTICE_WIDTH and visible.links <= _NOTICE_LINKS
