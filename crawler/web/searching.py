"""A search as the pages, the API, the exports and the feed all take it."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from fastapi import Depends
from fastapi import Query as Param

from shardcrawl.crawler.sites import Sites
from shardcrawl.crawler.web.params import Flag, Parts, ZoneName, one_of
from shardcrawl.pipelines.search.query import MAX_CLAUSES, MAX_TEXT, SORTS, Query

_WORDS = (
    "Words that must all be in the title or author. Quotes make a phrase. "
    f"At most {MAX_TEXT} characters and {MAX_CLAUSES} words."
)
_HOST = "A host, with or without www. *.example.org adds subdomains."
_SORT = (
    "`newest` and `oldest` go by crawl time. The other two go by published time, or else crawl time. "
    "With no words, `relevance` is last stored first."
)
_FROM = "on or after this date or ISO time, `today` or `yesterday`."
_UNTIL = "up to the end of this day, or before this time."


@dataclass
class SearchForm:
    q: Annotated[str, Param(description=_WORDS)] = ""
    author: Annotated[str, Param(description="One author's whole name.")] = ""
    host: Annotated[str, Param(description=_HOST)] = ""
    since: Annotated[str, Param(description=f"Crawled {_FROM}")] = ""
    until: Annotated[str, Param(description=f"Crawled {_UNTIL}")] = ""
    valid: Annotated[Flag, Param(description="Leave out dead links.")] = False
    sort: Annotated[str, one_of(SORTS, _SORT)] = ""
    published_since: Annotated[str, Param(description=f"Published {_FROM}")] = ""
    published_until: Annotated[str, Param(description=f"Published {_UNTIL}")] = ""
    timezone: ZoneName = ""
    group: Annotated[str, Param(max_length=MAX_TEXT, description="Only this group's hosts.")] = ""
    sighted: Annotated[Flag, Param(description="`host` and `group` also find posts sighted there.")] = False
    term: Annotated[str, Param(description="The posts that trends count under this term.")] = ""
    title: Annotated[str, Param(description="The posts that trends count under this whole title.")] = ""
    posted_since: Annotated[str, Param(description=f"Published, or else crawled, {_FROM}")] = ""
    posted_until: Annotated[str, Param(description=f"Published, or else crawled, {_UNTIL}")] = ""

    def query(self, services: Parts) -> Query:
        fields: dict[str, Any] = asdict(self)
        if group := fields.pop("group"):
            fields["sites"] = services.backend.pool.ask(lambda store: Sites(store).hosts(group))
        return Query.from_text(**fields)


Search = Annotated[SearchForm, Depends()]
