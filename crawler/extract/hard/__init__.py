"""Reads what a page's markup does not show: its state, its scripts, and whether it stands in for another."""

from shardcrawl.crawler.extract.date.written import Clock
from shardcrawl.crawler.extract.hard import controls, redirects, state, walls
from shardcrawl.crawler.extract.hard.visible import Visible, visible_text
from shardcrawl.crawler.extract.model import Page, PageKind
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.text import fold

_MANY_LINKS = 50


def look_behind(page: Page, document: Document, html: str, clock: Clock, *, drawn: bool) -> list[str]:
    """Correct what the markup said of `page`, and return further addresses that the page holds.

    `drawn` says that a browser has run the page's scripts already.
    """
    is_post = page.kind is PageKind.POST
    if is_post and page.authors and page.published_at:
        return []
    visible = visible_text(document)
    if is_post and (visible is None or _is_signed(page, visible)):
        return []
    if visible and not drawn and (target := redirects.by_script(document, html)):
        page.redirect = target
        return []
    is_shell = not drawn and controls.is_shell(document, visible)
    # The state of a page that is full of links only repeats them.
    is_full = visible is None and len(document.tree.tags("a")) > _MANY_LINKS
    embedded = state.State() if drawn or is_full else state.read(document, html, clock)
    if embedded.post and (is_shell or not is_post or fold(embedded.post.title) == fold(page.title)):
        page.kind, page.why, page.sure = PageKind.POST, "its embedded state holds a post", True
        page.title, page.authors = embedded.post.title, embedded.post.authors or page.authors
        page.published_at = page.published_at or embedded.post.published_at
    elif visible and (wall := walls.by_wording(page, document, visible, html, is_shell=is_shell)):
        page.kind, page.why, page.wall = walls.kind_of(wall), f"it is {wall}", wall
    elif is_shell:
        page.kind, page.why = PageKind.OTHER, "it is an empty shell"
        page.sure = page.is_shell = True
        if embedded.links:
            page.kind, page.why = PageKind.LISTING, "its embedded state lists posts"
        if embedded.has_more or not embedded.links:
            page.scripted = "it is an empty shell"
    else:
        if not (drawn or is_post):
            page.scripted = controls.drawn_list(document, html)
            page.is_shell = bool(page.scripted)
            page.scripted = page.scripted or controls.longer_list(document, html)
        if visible and not page.scripted:
            page.notice = walls.notice_digest(page, document, visible)
    return embedded.links


def _is_signed(page: Page, visible: Visible) -> bool:
    """A wall or a shell names an author only in the metadata that all the site's pages share."""
    return bool(page.authors) and fold(page.authors[0]) in fold(visible.text)
