"""Applies a site rule's conditions and selectors to a reply."""

import re
from functools import cached_property
from typing import Any

from shardcrawl.crawler.extract.byline.names import split_names, without_label
from shardcrawl.crawler.extract.date.options import local_clock
from shardcrawl.crawler.extract.date.written import Clock, parse_date
from shardcrawl.crawler.extract.model import Item, NextRequest, Page, PageKind, Published
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.rules.file import SELECTOR_PREFIXES
from shardcrawl.crawler.extract.rules.paging import next_requests
from shardcrawl.crawler.extract.rules.selectors import compile_selector
from shardcrawl.crawler.extract.text import plain, tidy, unescape
from shardcrawl.crawler.extract.urls import canonical, path_and_query

URL_PREFIX = "url-matches:"  # Of a condition on an HTML page's path and query.

# Where an item keeps each field, if the rule does not say.
_USUAL_IN_JSON = {"title": ["json:title"], "url": ["json:url || link"]}
_USUAL_IN_MARKUP = {
    "title": ["css:h1, h2, h3, h4, title", "css:a"],
    "url": ["css:h1 a, h2 a, h3 a, h4 a", "css:a[href], link"],
}


class Source:
    """A reply as selectors see it. The tree for them is built only if one is used."""

    def __init__(self, text: str, *, document: Document | None = None, data: Any = None, xml: bool = False):
        self.text = text
        self.is_json = data is not None
        self._document = document
        self._data = data
        self._xml = xml

    @cached_property
    def root(self) -> Any:
        if not self._xml and self._document is None:
            return self._data
        from lxml import etree

        if self._document is None:
            text = self.text.lstrip()
            parser: Any = etree.XMLParser(recover=True, resolve_entities=False, encoding="utf-8")
        else:  # By way of the browser's tree, so that a selector copied from a browser works.
            text = self._document.tree.html or ""
            parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
        try:
            root = etree.fromstring(text.encode(errors="replace"), parser)
            for element in root.iter("{*}*") if self._xml and root is not None else ():
                element.tag = element.tag.rpartition("}")[2].rpartition(":")[2]
        except (etree.LxmlError, ValueError):
            return None
        return root

    def meets(self, conditions: list[str]) -> bool:
        return any(map(self._meets, conditions))

    def _meets(self, condition: str) -> object:
        if condition.startswith(SELECTOR_PREFIXES):
            return compile_selector(condition).select(self.root)
        if condition.startswith(URL_PREFIX) and self._document:
            address = "?".join(path_and_query(self._document.url)).removesuffix("?")
            return re.search(condition.removeprefix(URL_PREFIX), address)
        return re.search(condition, self.text)

    def local_clock(self, title: str, clock: Clock) -> Clock:
        return local_clock(self._document, title, clock) if self._document else clock


def own_item(rule: SiteRule, source: Source, url: str, clock: Clock) -> Item:
    """What the rule's selectors alone give for a post's own page."""
    return _Fields(rule, source, url, clock).item(source.root, Item("", [], url), in_list=False)


def verdict(rule: SiteRule | None, source: Source) -> Page | None:
    """The page, if the rule says that it is a block or a dead post."""
    if rule and rule.blocked_if and source.meets(rule.blocked_if):
        return Page(PageKind.ERROR, "it matches the rule's blocked_if", blocked=True)
    if rule and rule.dead_if and source.meets(rule.dead_if):
        return Page(PageKind.ERROR, "it matches the rule's dead_if", dead=True)
    return None


def apply(
    rule: SiteRule, source: Source, page: Page, request: NextRequest, base: str, own: Item, clock: Clock
) -> None:
    """Change `page` by the rule's selectors. `own` is what the page gave without them."""
    fields = _Fields(rule, source, base, source.local_clock(own.title, clock))
    nodes = compile_selector(rule.item).select(source.root) if rule.item else []
    if rule.item:
        # The listings give the items. A post's own page might spell one differently, and make a second row.
        fields.note("item", bool(nodes))
        items = (fields.item(node, Item("", [], request.url), in_list=True) for node in nodes)
        page.items = [item for item in items if item.title]
        if nodes:
            page.kind, page.why = PageKind.LISTING, "the rule's `item` matches"
        elif page.kind is PageKind.POST:
            page.why = "the rule's `item` matches nothing here"
    elif rule.title or rule.author or rule.byline or rule.url or rule.published:
        item = fields.item(source.root, own, in_list=False)
        # A selector as wide as `h1` also matches on listings, so it overrules only a guess.
        if fields.found.get("title") and (source.is_json or not page.sure):
            page.kind, page.why, page.items = PageKind.POST, "the rule's `title` matches", [item]
        elif page.items:
            page.items = [item]
        page.title, page.authors, page.published_at = item.title, item.authors, item.published_at
    if rule.next:
        page.next = next_requests(rule.next, source.root, request, base, bool(nodes))
        fields.note("next", bool(page.next))
    page.matched = [name for name in rule.selectors if fields.found.get(name)]
    page.unmatched = [name for name in rule.selectors if fields.found.get(name) is False]


class _Fields:
    def __init__(self, rule: SiteRule, source: Source, base: str, clock: Clock) -> None:
        self.found: dict[str, bool] = {}
        self._rule = rule
        self._is_json = source.is_json
        self._base = base
        self._clock = clock

    def note(self, name: str, found: bool) -> None:
        self.found[name] = found or self.found.get(name, False)

    def _texts(self, name: str, node: Any, in_list: bool) -> list[str]:
        attribute = "href" if name == "url" else None
        text = getattr(self._rule, name)
        if text is None:
            usual = (_USUAL_IN_JSON if self._is_json else _USUAL_IN_MARKUP).get(name, []) if in_list else []
            return next(filter(None, (compile_selector(each).texts(node, attribute) for each in usual)), [])
        texts = compile_selector(text, within=in_list).texts(node, attribute)
        self.note(name, bool(texts))
        return texts

    def _clean(self, text: str) -> str:
        """APIs often give HTML: entities, and marks around search words."""
        if self._is_json:
            return plain(text) if "</" in text else tidy(unescape(text))
        return tidy(text)

    def item(self, node: Any, default: Item, in_list: bool) -> Item:
        titles, authors, urls = (self._texts(name, node, in_list) for name in ("title", "author", "url"))
        names = [name for text in authors if (name := without_label(self._clean(text)))]
        names += [
            name for text in self._texts("byline", node, in_list) for name in split_names(self._clean(text))
        ]
        return Item(
            self._clean(titles[0]) if titles else default.title,
            list(dict.fromkeys(names)) if self._rule.author or self._rule.byline else default.authors,
            (canonical(urls[0], self._base) if urls else None) or default.url,
            self._published(node, in_list) if self._rule.published else default.published_at,
        )

    def _published(self, node: Any, in_list: bool) -> Published | None:
        """A selector that finds text but no date counts as unmatched."""
        selector = compile_selector(self._rule.published or "", within=in_list)
        texts = [*selector.texts(node, "datetime"), *selector.texts(node)]
        published_at = next(filter(None, (parse_date(text, self._clock) for text in texts)), None)
        self.note("published", published_at is not None)
        return published_at
