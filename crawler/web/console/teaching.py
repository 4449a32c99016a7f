"""Teach by example: a person corrects one post, and its site gets a rule that reads the others alike."""

import threading
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Annotated, Literal, get_args

from cachetools import TTLCache, cached
from fastapi import Query as Param
from fastapi import Request
from starlette.responses import HTMLResponse

from shardcrawl.crawler.download.single import fetch_pages
from shardcrawl.crawler.extract import Item as ReadItem
from shardcrawl.crawler.extract import teach as teacher
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.sites import NewSite, Site, Sites
from shardcrawl.crawler.web import api
from shardcrawl.crawler.web.console.actions import Order, Writer, action
from shardcrawl.crawler.web.params import Parts, Services, new_router
from shardcrawl.crawler.web.render import render
from shardcrawl.pipelines.config import Config
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.hosts import bare_host, origin_of
from shardcrawl.pipelines.search.query import MAX_TEXT, Query, QueryError
from shardcrawl.pipelines.search.results import Item

router = new_router()

Field = Literal["title", "author", "published", "not_a_post"]
ItemId = Annotated[str, Param(description="The misread item's opaque id.")]

_OTHER_POSTS = 4
_fetching = threading.Lock()  # One lesson at a time, so that two never add up to more than a site allows.


class Example(Order):
    id: str
    """The misread item's opaque id."""
    field: Field
    """What was misread. `not_a_post` says that the page should give no row at all."""
    text: str = ""
    """The right value, as it stands on the page."""
    save: bool = False
    """Without it, the rule is only tried."""


@dataclass
class Reading:
    """What one page gives."""

    title: str
    authors: list[str]
    published_at: datetime | date | None

    @classmethod
    def of(cls, item: ReadItem | None) -> "Reading | None":
        return cls(item.title, list(item.authors), item.published_at) if item else None


@dataclass
class Comparison:
    """One page under the old rule and the new. Null means that it gives no row."""

    url: str
    before: Reading | None
    after: Reading | None


@dataclass
class Lesson:
    """The site's rule gets `value` under `key`. The first of `previews` is the example itself."""

    host: str
    key: str
    value: str | list[str]
    previews: list[Comparison]


@dataclass
class _Material:
    item: Item
    site: Site | None
    rule: SiteRule
    sample: teacher.Sample
    others: list[teacher.Sample]


@router.get("/api/choices", dependencies=[Writer])
def get_choices(services: Services, id: ItemId) -> dict[str, list[str]]:
    """Fetch an item's page, and list the texts that may be its `title`, `author` and `published`, best first."""
    material = _material(services, id)
    return dict(teacher.choices(material.sample, material.rule).items())


@action(router, "/teach")
def teach(services: Services, order: Example) -> Lesson:
    """Find a rule from one corrected post, and try it on other posts of the site. /api/posts/reread then
    mends the stored rows."""
    material = _material(services, order.id)
    if len(order.text) > MAX_TEXT:
        raise ConfigError(f"text has {len(order.text)} characters. The limit is {MAX_TEXT}.")
    if order.field == "not_a_post":
        found = teacher.not_a_post(material.sample, material.others, material.rule)
    else:
        found = teacher.teach(material.sample, order.field, order.text, material.others, material.rule)
    if order.save:
        with services.backend.writable_store() as store:
            if material.site:
                Sites(store).set_rule(material.site.key, found.rule)
            else:
                # A rule lives on a site of the list. Nobody asked to watch this one, so it is paused.
                new_site = NewSite.at(found.rule.start[0], rule=found.rule, paused=True)
                Sites(store).add([new_site], trusted=False)
    previews = [Comparison(url, Reading.of(old), Reading.of(new)) for url, old, new in found.previews]
    return Lesson(bare_host(material.item.url), found.key, found.value, previews)


@router.get("/teach", include_in_schema=False, dependencies=[Writer])
def teach_page(
    request: Request, services: Services, id: str, field: Field | None = None, text: str = "", typed: str = ""
) -> HTMLResponse:
    values: dict[str, object] = {"item": api.get_item(services, id), "field": field, "text": typed or text}
    try:
        values["choices"] = get_choices(services, id)
        if field:
            values["lesson"] = teach(services, Example(id=id, field=field, text=typed or text))
    except ShardcrawlError as problem:
        values["problem"] = problem
    return render(request, "teach.html", 200, **values)


def _material(services: Parts, item_id: str) -> _Material:
    item = api.get_item(services, item_id)
    site = services.backend.pool.ask(lambda store: Sites(store).covering(item.url))
    try:
        rule = site.rule if site else SiteRule.from_starts([origin_of(item.url) or item.url])
    except ConfigError as error:
        raise QueryError(str(error)) from error
    newest = services.backend.page(Query(host=item.host, sort="newest", valid_only=True), "", 20).items
    other_urls = [other.url for other in newest if other.url != item.url and rule.on_site(other.url)]
    urls = [item.url, *list(dict.fromkeys(other_urls))[:_OTHER_POSTS]]
    with _fetching:
        sample, *others = _samples(services.config, urls, rule, bool(site and site.trusted))
    return _Material(item, site, rule, sample, others)


# A lesson takes several requests to the app, and the site should see only one visit.
@cached(TTLCache(maxsize=8, ttl=600), key=lambda config, urls, *_: (config, urls[0]))
def _samples(config: Config, urls: list[str], rule: SiteRule, trusted: bool) -> list[teacher.Sample]:
    """The pages that could be fetched. Raises if the first could not."""
    pages = fetch_pages(config, urls, rule, trusted=trusted)
    if isinstance(pages[0], ShardcrawlError):
        raise QueryError(str(pages[0]))
    return [
        teacher.Sample(page.request.url, page.body, page.headers)
        for page in pages
        if not isinstance(page, ShardcrawlError)
    ]
