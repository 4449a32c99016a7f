"""The four questions about a page, in order. Each gathers its options with the help of earlier answers."""

from functools import cached_property

from shardcrawl.crawler.extract.byline.options import Byline, author_options
from shardcrawl.crawler.extract.date.options import date_options, local_clock
from shardcrawl.crawler.extract.date.written import Clock
from shardcrawl.crawler.extract.kind.features import post_features
from shardcrawl.crawler.extract.model import PageKind, Published
from shardcrawl.crawler.extract.page.document import Document
from shardcrawl.crawler.extract.page.outline import Outline
from shardcrawl.crawler.extract.page.places import Places
from shardcrawl.crawler.extract.ranking import Model, Option, Ranking, holding, in_contexts
from shardcrawl.crawler.extract.title.declared import SiteNames
from shardcrawl.crawler.extract.title.options import Headline, title_options


class Questions:
    """Each is answered when it is first asked, so that training can ask one at a time."""

    def __init__(self, document: Document, clock: Clock, model: Model) -> None:
        self._document, self._model = document, model
        self._sites = SiteNames(document)
        self.outline = Outline(document)
        self.title = Ranking(title_options(document, self.outline, self._sites), model["title"])
        self.headline = next(iter(self.title.options), Option("", Headline(None, names_site=False), []))
        self.clock = local_clock(document, self.headline.text, clock)
        # Where the metadata has the better wording, the post still starts at a heading.
        likely = (option.value for option in self.title.options if option.value.is_likely)
        self._start = self.headline.value
        if self._start.node is None:
            self._start = next(likely, self._start)
        self._places = Places(self.outline, self._start.node)

    @cached_property
    def authors(self) -> Ranking[Byline]:
        options = author_options(self._document, self._places, self._sites, self.headline.text)
        return Ranking(options, self._model["authors"])

    @cached_property
    def date(self) -> Ranking[Published | None]:
        return Ranking(date_options(self._document, self._places, self.clock), self._model["date"])

    @cached_property
    def kind(self) -> Ranking[PageKind]:
        byline = self.authors.options[0].value
        features = post_features(self._document, self._places, self.headline.text)
        features += holding(
            {
                "it is a page": True,
                "it has a byline": byline.is_shown,
                "it names an author": byline.names,
                "it has a published time": self.date.options[0].value,
                "its headline is the site's name": self.headline.value.names_site,
                "its headline links to another page": self._start.leads_away,
                "it shows no headline": self._start.node is None,
            }
        )
        features = in_contexts(features, holding({"bare page": self._document.is_bare}))
        options = [Option("listing", PageKind.LISTING, []), Option("post", PageKind.POST, features)]
        return Ranking(options, self._model["kind"])
