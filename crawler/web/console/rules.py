"""A site's rule: taught by example, or written out."""

import json
import tomllib
from typing import Annotated, Any, Literal

import tomlkit
from cachetools.func import ttl_cache
from fastapi import Query as Param
from fastapi import Request
from starlette.responses import HTMLResponse

from shardcrawl.crawler import teach
from shardcrawl.crawler.extract.rules import SiteRule
from shardcrawl.crawler.extract.rules.file import checked_site
from shardcrawl.crawler.extract.urls import start_url
from shardcrawl.crawler.sites import Site, Sites
from shardcrawl.crawler.web.console.actions import Changed, Order, Writer, action
from shardcrawl.crawler.web.failures import bad_parameter
from shardcrawl.crawler.web.params import Parts, Services, new_router
from shardcrawl.crawler.web.render import render
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.hosts import bare_host
from shardcrawl.pipelines.search.query import Query
from shardcrawl.pipelines.search.results import Finder, Item
from shardcrawl.pipelines.store import Store

router = new_router()

Field = Literal["title", "author", "published", "not_a_post"]


class Teaching(Order):
    url: str
    """The page that is misread."""
    field: Field
    """What to teach."""
    text: str = ""
    """The right value, as it stands on the page."""
    save: bool = False
    """Keep what was learned in the site's rule. /api/posts/reread then mends the stored rows."""


class NewRule(Order):
    url: str
    """The site's key or URL."""
    rule: str = ""
    """All fields but `start`, as TOML. With none, the site is read as if it had no rule."""


@router.get("/api/choices", dependencies=[Writer])
def list_choices(
    services: Services, url: Annotated[str, Param(description="The page to fetch.")]
) -> dict[str, list[str]]:
    """The texts on a page that may be its `title`, its `author` and its `published` time."""
    with bad_parameter():
        return _examples(services, url).choices()


@action(router, "/teach")
def teach_site(services: Services, order: Teaching) -> dict[str, Any]:
    """Find a rule by example. The answer shows what it gives on this page and on other posts of its site.
    `posts` counts those stored from its `host`."""
    lesson = _examples(services, order.url).learn(order.field, order.text)
    if order.save:
        with services.backend.writable_store() as store:
            teach.save(store, lesson)
    host = bare_host(lesson.url)
    posts = services.backend.page(Query(host=host), "", 1).total
    return lesson.as_json() | {"saved": order.save, "host": host, "posts": posts}


@router.get("/teach", include_in_schema=False, dependencies=[Writer])
def teach_page(
    request: Request,
    services: Services,
    url: str = "",
    field: Field | None = None,
    text: str = "",
    typed: str = "",
) -> HTMLResponse:
    text = typed or text
    values: dict[str, object] = {"url": url, "field": field, "text": text}
    try:
        if url:
            values["item"] = _stored_at(services, start_url(url))
            examples = _examples(services, url)
            values["choices"] = examples.choices()
            if field:
                values["lesson"] = examples.learn(field, text)
    except ShardcrawlError as problem:
        values["problem"] = problem
    return render(request, "teach.html", 200, **values)


@action(router, "/sites/rule")
def set_rule(services: Services, order: NewRule) -> Changed:
    """Replace a site's rule."""
    try:
        fields = tomllib.loads(order.rule)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"The rule is not valid TOML: {error}. Correct it.") from None
    if "start" in fields:
        raise ConfigError("`start` cannot be changed here. Add the other URL as a site.")
    with services.backend.writable_store() as store:
        sites = Sites(store)
        [site] = sites.by_keys(sites.keys([order.url])).values()
        rule = SiteRule(**checked_site(fields | {"start": list(site.rule.start)}, ""))
        refuse_reach(rule)
        sites.set_rule(site.key, None if rule == SiteRule([site.url]) else rule)
    return Changed(1)


def rule_text(site: Site) -> str:
    """As `set_rule` takes it."""
    given, usual = (json.loads(rule.to_json()) for rule in (site.rule, SiteRule(site.rule.start)))
    return tomlkit.dumps({name: value for name, value in given.items() if value != usual.get(name)})


def refuse_reach(rule: SiteRule) -> None:
    """`${NAME}` would send this machine's variables to any site, and a proxy may be any address."""
    if rule.proxy or "${" in rule.to_json():
        raise ConfigError(
            f"The rule of {rule.start[0]} has a proxy or a variable. Add it with `shardcrawl sites import`."
        )


def _examples(services: Parts, url: str) -> teach.Examples:
    url = start_url(url)
    rule = services.backend.pool.ask(lambda store: Sites(store).rule_for(url))
    return _gather(services, url, rule and rule.to_json())


@ttl_cache(maxsize=8, ttl=600)
def _gather(services: Parts, url: str, rule_json: str | None) -> teach.Examples:
    """Each step of a lesson needs the same pages, and their site is asked again only for a new rule."""
    # Fetching takes seconds, so it holds none of the connections that pages share.
    with Store(services.config, read_only=True) as store:
        return teach.gather(services.config, store, url)


def _stored_at(services: Parts, url: str) -> Item | None:
    def read(store: Store) -> list[Item]:
        return Finder(store, services.backend.snapshot()).items(store.posts_at(url))

    return next(iter(services.backend.pool.ask(read)), None)
