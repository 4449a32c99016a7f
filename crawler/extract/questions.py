"""The four questions about a page. Each gathers its options with the help of earlier answers."""

from functools import cached_property

from shardcrawl.crawler.extract.agreement import agreed_byline, agreed_date, agreed_headline
from shardcrawl.crawler.extract.byline.options import Byline, author_options
from shardcrawl.crawler.extract.date.options import date_options, local_clock
from shardcrawl.crawler.extract.date.written import Clock
from shardcrawl.crawler.extract.kind.features import has_listing_url, opens_with_contents, post_features
from shardcrawl.crawler.extract.model import PageKind, Published
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.outline import Outline
from shardcrawl.crawler.extract.page.places import LINES_AFTER, Places, is_teaser, leads_away
from shardcrawl.crawler.extract.page.site_names import SiteNames
from shardcrawl.crawler.extract.ranking import Model, Option, Ranking, holding, unopposed
from shardcrawl.crawler.extract.text import has_cjk
from shardcrawl.crawler.extract.title.options import Headline, title_options

_NO_HEADLINE = Option("", Headline(None, names_site=False), [])
_SIGNED_ARTICLE = Option("post", PageKind.POST, ["it is a declared article with a byline and a date"])
_SIGNED_NOTE = Option("post", PageKind.POST, ["it has a byline, and lists no other page"])
_WITH_CONTENTS = Option("post", PageKind.POST, ["it opens with a table of its own contents"])


class Questions:
    """Each is answered when it is first asked, so that training can ask one at a time.

    `thorough` ranks all candidates, even where the page and its metadata agree on one.
    """

    def __init__(self, document: Document, clock: Clock, model: Model, *, thorough: bool = False) -> None:
        self._document, self._model, self._thorough = document, model, thorough
        agreed = None if thorough else agreed_headline(document)
        self._is_declared_article = agreed is not None
        if agreed:
            self.title = unopposed(agreed)
        else:
            self.title = model.rank(
                "title", title_options(document, self.outline, self._sites), self._contexts
            )
        self.headline = next(iter(self.title.options), _NO_HEADLINE)
        self.clock = local_clock(document, self.headline.text, clock)
        # Where the metadata has the better wording, the post still starts at a heading.
        self._start = self.headline.value
        if self._start.node is None:
            self._start = next(
                (each.value for each in self.title.options if each.value.is_likely), self._start
            )

    @cached_property
    def _contexts(self) -> list[str]:
        document = self._document
        facts = {
            "small page": document.is_small,
            "bare page": document.is_bare,
            "forum": document.is_forum,
            "Chinese": has_cjk(document.title or "".join(node.text()[:50] for node in document.headings[:2])),
        }
        return holding(facts)

    @cached_property
    def outline(self) -> Outline:
        return Outline(self._document)

    @cached_property
    def _sites(self) -> SiteNames:
        return SiteNames(self._document)

    @cached_property
    def places(self) -> Places:
        return Places(self.outline, self._start.node)

    @cached_property
    def authors(self) -> Ranking[Byline]:
        heading = self._start.node
        if not self._thorough and heading is not None and (agreed := agreed_byline(self._document, heading)):
            return unopposed(agreed)
        options = author_options(self._document, self.places, self._sites, self.headline.text)
        return self._model.rank("authors", options, self._contexts)

    @cached_property
    def date(self) -> Ranking[Published | None]:
        if not self._thorough and (agreed := agreed_date(self._document, self.clock)):
            return unopposed(agreed)
        return self._model.rank("date", date_options(self._document, self.places, self.clock), self._contexts)

    @property
    def lists_pages(self) -> bool:
        """Whether its URL or the links below its headline are a listing's."""
        return has_listing_url(self._document) or sum(map(leads_away, self.places.below(40))) >= 2

    @cached_property
    def kind(self) -> Ranking[PageKind]:
        byline, published_at = self.authors.options[0].value, self.date.options[0].value
        is_signed_article = self._is_declared_article and byline.is_shown and published_at
        # Where the metadata gives no date, the one that is shown may be a teaser's.
        has_teasers = len(self.date.options) > 1 and any(map(is_teaser, self.places.below(LINES_AFTER)))
        if is_signed_article and not has_teasers and not has_listing_url(self._document):
            return unopposed(_SIGNED_ARTICLE)
        # A site of one page has its post at a home page's URL.
        is_signed_note = byline.is_shown and self._document.is_small and not self._start.leads_away
        if is_signed_note and not self._thorough and not any(line.is_link for line in self.places.below(40)):
            return unopposed(_SIGNED_NOTE)
        # A chapter may go on with tables of links and numbers, which the features take for a listing.
        has_contents = not self._thorough and opens_with_contents(self._document, self.places)
        if has_contents and not has_listing_url(self._document):
            return unopposed(_WITH_CONTENTS)
        features = post_features(self._document, self.places, self.headline.text)
        features += holding(
            {
                "it is a page": True,
                "it has a byline": byline.is_shown,
                "it names an author": byline.names,
                "it has a published time": published_at,
                "it has a byline and a published time": byline.is_shown and published_at,
                "its headline is the site's name": self.headline.value.names_site,
                "its headline links to another page": self._start.leads_away,
                "its headline links to this page": self._start.is_permalink,
                "it shows no headline": self._start.node is None,
            }
        )
        is_signed = "small page" in self._contexts and byline.names
        options = [Option("listing", PageKind.LISTING, []), Option("post", PageKind.POST, features)]
        return self._model.rank("kind", options, self._contexts + holding({"small and signed": is_signed}))
