"""Reads a reply that is HTML: its kind, its item and its links."""

from collections.abc import Iterable
from dataclasses import dataclass

from shardcrawl.crawler.extract import links
from shardcrawl.crawler.extract.article import Extraction, examine
from shardcrawl.crawler.extract.date.written import Clock, day_of
from shardcrawl.crawler.extract.directives import directives
from shardcrawl.crawler.extract.hard import apis, look_behind, paged
from shardcrawl.crawler.extract.hard.redirects import PROMPT_SECONDS
from shardcrawl.crawler.extract.model import Headers, Item, Limits, NextRequest, Page, PageKind, Wall
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.rules import SiteRule, ruled
from shardcrawl.crawler.extract.urls import canonical, path_and_query
from shardcrawl.pipelines.hosts import site_of


@dataclass(slots=True)
class Reply:
    """A decoded reply, and all that `read` was told about it."""

    text: str
    encoding: str
    request: NextRequest  # Its URL is canonical.
    headers: Headers
    relations: links.Relations  # Of its Link header.
    rule: SiteRule | None
    limits: Limits
    clock: Clock
    keep_all: bool
    hint: Item | None
    drawn: bool
    robot_name: str

    def add_links(
        self, page: Page, hrefs: Iterable[str | None], base: str, routes: Iterable[str] = ()
    ) -> None:
        """`routes` may end in a hash route, which `hrefs` lose."""
        urls = links.resolve(hrefs, base, self.encoding)
        urls |= dict.fromkeys(filter(None, (links.resolve_one(href, base, self.encoding) for href in routes)))
        urls.pop(self.request.url, None)
        page.links = list(urls)
        if len(urls) > self.limits.links:
            page.skipped["too_many_links"] = len(urls) - self.limits.links
            del page.links[self.limits.links :]


def read_markup(reply: Reply) -> Page:
    rule, hint = reply.rule, reply.hint
    document, found = examine(
        reply.text,
        reply.request.url,
        reply.clock,
        listed=hint is not None,
        whole=bool(rule and rule.needs_tree),
    )
    source = ruled.Source(reply.text, document=document)
    if verdict := ruled.verdict(rule, source):
        return verdict
    relations = reply.relations + document.relations
    page = _page_of(found)
    page.feeds = list(links.resolve(links.announced_feeds(relations), document.base, reply.encoding))
    page.api = apis.offered_by(document, relations)
    more_links = look_behind(page, document, reply.text, reply.clock, drawn=reply.drawn)
    more_links += _heed_redirect(page, document, reply)
    item = _own_item(page, document, found, reply)
    if item.title and (page.kind is PageKind.POST or (reply.keep_all and page.kind is PageKind.LISTING)):
        page.items = [item]
    if rule and not page.redirect:
        _apply_rule(page, rule, source, document, item, reply)
    # Under a rule with `item`, each page of a list holds posts of its own.
    if page.items and page.kind is PageKind.POST:
        more_links += _join_pages(page, document)
    robots = directives(document, reply.headers.robots, reply.robot_name)
    # A listing's noindex speaks of the listing, not of the posts that a rule reads from it.
    if page.items and robots & {"noindex", "none"} and "item" not in page.matched:
        page.items, page.why = [], "robots directives say noindex"
        page.skipped["noindex"] = 1
    if robots & {"nofollow", "none"}:
        page.skipped["nofollow"] = 1
        page.links, page.api = [page.redirect] if page.redirect else [], None
        return page
    hrefs = links.hrefs(document)
    if reply.drawn:
        more_links += [href for href in hrefs if href and "#" in href]
    feeds = [] if page.kind is PageKind.POST else page.feeds  # A post's own feed holds its comments.
    reply.add_links(
        page, [page.redirect, *hrefs, *links.related(relations), *feeds], document.base, more_links
    )
    return page


def _page_of(found: Extraction) -> Page:
    return Page(
        found.kind,
        found.why,
        found.sure,
        found.title,
        found.authors,
        title_candidates=found.title_candidates,
        author_candidates=found.author_candidates,
        published_at=found.published_at,
        date_candidates=found.date_candidates,
    )


def _heed_redirect(page: Page, document: Document, reply: Reply) -> list[str]:
    """Settle `page.redirect`, by a refresh or a script. Returns a refresh's target, always a link."""
    content = links.header_url(reply.headers.refresh) or document.first("refresh")
    seconds, href = links.refresh(content)
    if page.wall is Wall.THROTTLE:  # To follow it would lose the page that it stands for.
        return []
    # A refresh that only sends away browsers without scripts does not replace the page.
    is_prompt = href and seconds <= PROMPT_SECONDS
    if is_prompt and document.tree.css_first("noscript meta[http-equiv=refresh i]") is None:
        page.redirect = href
    if page.redirect:
        target = links.resolve_one(page.redirect, document.base, reply.encoding)
        page.redirect = None if target == reply.request.url else target
    elif content.rstrip("; ") in ("0", "1") and not (page.authors or document.anchors):
        page.redirect = reply.request.url  # It has set a cookie, and comes back with it.
    if page.redirect:
        page.kind, page.why = PageKind.OTHER, "it redirects"
        page.scripted, page.is_shell, page.wall, page.notice = "", False, None, None
    return [href] if href else []


def _own_item(page: Page, document: Document, found: Extraction, reply: Reply) -> Item:
    item, hint = Item(page.title, page.authors, _own_url(document, reply), page.published_at), reply.hint
    if hint is None:
        return item
    has_title = page.title != found.title or (found.has_headline and not page.is_shell)
    if page.is_shell and hint.title:
        page.kind, page.why = PageKind.POST, "a feed lists it"
        if hint.authors:
            page.scripted = ""  # The feed says all that a browser would.
    published_at = item.published_at
    if hint.published_at and published_at in (None, day_of(hint.published_at)):
        published_at = (
            hint.published_at
        )  # A feed gives the hour and the zone where a page shows only the day.
    title = hint.title if hint.title and not has_title else item.title
    return Item(title, item.authors or list(hint.authors), item.url, published_at)


def _own_url(document: Document, reply: Reply) -> str:
    """The page's rel=canonical, if it is on this site and is not the home page for every page."""
    own = reply.request.url
    if reply.drawn and "#" in own:  # All routes share the shell's.
        return own
    own = paged.without_reply(own.partition("#")[0])
    href = next(
        (href for words, _, href in document.relations + reply.relations if "canonical" in words), own
    )
    url = canonical(href, document.base) if href != own else None
    if url and site_of(url) == site_of(own) and path_and_query(url) != ("/", ""):
        return url
    return reply.request.url if reply.hint and "#" in reply.request.url else own


def _apply_rule(
    page: Page, rule: SiteRule, source: ruled.Source, document: Document, item: Item, reply: Reply
) -> None:
    if rule.selectors and not page.wall:
        ruled.apply(rule, source, page, reply.request, document.base, item, reply.clock)
    if "item" in page.matched:
        page.notice = None
        if rule.next:  # The rule names the way through its listings.
            page.scripted = ""
    elif rule.listing_if and source.meets(rule.listing_if):
        page.kind, page.why, page.sure = PageKind.LISTING, "it matches the rule's listing_if", True
        page.items = []


def _join_pages(page: Page, document: Document) -> list[str]:
    """Keep only a post's first page. Returns that page's URL if this is a later one."""
    item = page.items[0]
    if first_url := paged.first_page(document.url, item.title, document):
        page.kind, page.why, page.items = PageKind.LISTING, "it is a later page of a post", []
        page.notice = None
        return [first_url]
    url, page.title = paged.as_whole(item.url, item.title, document)
    page.items = [item._replace(url=url, title=page.title)]
    return []
