"""Reads what a page's markup does not show: its state, its scripts, and whether it stands in for another."""

from shardcrawl.crawler.extract.date.written import Clock
from shardcrawl.crawler.extract.hard import controls, redirects, shells, state, walls
from shardcrawl.crawler.extract.hard.visible import Visible, visible_text
from shardcrawl.crawler.extract.model import Item, Page, PageKind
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
    is_home = document.url.count("/") == 3 and document.url.endswith("/")  # Its "by" is the site's.
    if is_post and not is_home and (visible is None or _is_signed(page, visible)):
        return []
    is_shell = not drawn and shells.is_shell(document, visible)
    # The state of a page that is full of links only repeats them.
    is_full = visible is None and len(document.anchors) > _MANY_LINKS
    embedded = state.State() if drawn or is_full else state.read(document, html, clock)
    if visible and embedded.post and _is_own(embedded.post, page, visible, is_shell=is_shell):
        page.kind, page.why, page.sure = PageKind.POST, "its embedded state holds a post", True
        page.title, page.authors = embedded.post.title, embedded.post.authors or page.authors
        page.published_at = embedded.post.published_at or page.published_at
    elif visible and (wall := walls.by_wording(page, document, visible, html, clock, is_shell=is_shell)):
        page.kind, page.why, page.wall = walls.kind_of(wall), f"it is {wall}", wall
    elif visible and not drawn and (target := redirects.by_script(document, html)):
        page.redirect = target
    elif visible and walls.is_unwritten(page, visible):
        page.kind, page.why = PageKind.OTHER, "it is not written yet"
    elif is_shell:
        page.kind, page.why = PageKind.OTHER, "it is an empty shell"
        page.sure = page.is_shell = True
        if embedded.links:
            page.kind, page.why = PageKind.LISTING, "its embedded state lists posts"
        if embedded.has_more or not embedded.links:
            page.scripted = "it is an empty shell"
    else:
        if not (drawn or (is_post and page.sure and not is_home)):
            page.scripted = shells.drawn_list(document, html)
            page.is_shell = bool(page.scripted)
            page.scripted = page.scripted or controls.longer_list(document, html)
        if visible and not page.scripted:
            page.notice = walls.notice_digest(page, document, visible, clock)
    return embedded.links


def _is_signed(page: Page, visible: Visible) -> bool:
    """A wall or a shell names an author only in the metadata or header that all the site's pages share."""
    below_title = visible.text.partition(page.title)[2] if page.title else ""
    # A name may be a link. The first link of a page is its site's name, unless it is the only one.
    shown = " ".join([below_title or visible.text, *(visible.links[1:] or visible.links)])
    return bool(page.authors) and fold(page.authors[0]) in fold(shown)


def _is_own(post: Item, page: Page, visible: Visible, *, is_shell: bool) -> bool:
    """The state of a short listing may hold one whole post too."""
    if is_shell or fold(post.title) == fold(page.title):
        return True
    return page.kind is not PageKind.POST and fold(post.title) not in fold(" ".join(visible.links))
