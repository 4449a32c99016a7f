"""The list of sites, and one site's page."""

from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, timedelta
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi import Query as Param
from starlette.responses import HTMLResponse, Response

from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.naming import clock_of
from shardcrawl.crawler.report.status import DeadLetter
from shardcrawl.crawler.sites import SORTS, History, Mode, Site, Sites, State, write_list
from shardcrawl.crawler.web.charts import Chart
from shardcrawl.crawler.web.clock import Clock
from shardcrawl.crawler.web.console.rules import rule_text
from shardcrawl.crawler.web.language import Language
from shardcrawl.crawler.web.params import Flag, Limit, Parts, Services, blank_means, new_router, one_of
from shardcrawl.crawler.web.pool import in_time
from shardcrawl.crawler.web.render import render
from shardcrawl.pipelines.errors import ConfigError, ShardcrawlError
from shardcrawl.pipelines.search.query import MAX_TEXT, Query, QueryError
from shardcrawl.pipelines.store import Store

router = new_router()

_FORMATS = ("opml", "csv", "txt")
_PAGE_SIZE = 50
_NEWEST_POSTS = 10

SiteUrl = Annotated[str, Param(description="The site's key, or its URL in any spelling.")]


@dataclass
class SiteFilters:
    search: Annotated[str, Param(max_length=MAX_TEXT, description="Words in the URL or the name.")] = ""
    group: Annotated[str, Param(max_length=MAX_TEXT, description="Only this group's sites.")] = ""
    state: Annotated[str, one_of(("", *State), "Only sites in this state of health.")] = ""
    mode: Annotated[str, one_of(("", *Mode), "`crawled` ones are known only from `crawl site`.")] = ""

    def checked(self) -> dict[str, Any]:
        for name, chosen, choices in (("state", self.state, list(State)), ("mode", self.mode, list(Mode))):
            if chosen and chosen not in choices:
                raise QueryError(f"{name} must be one of: {', '.join(choices)}.")
        return {"search": self.search, "group": self.group, "state": self.state, "mode": self.mode}


@dataclass
class SitePaging:
    sort: Annotated[str, one_of(tuple(SORTS), "`health` puts broken sites first.")] = "health"
    descending: Annotated[Flag, Param(description="Reverse the order.")] = False
    offset: Annotated[int, Param(ge=0, le=10**9, description="Sites to pass over."), blank_means(0)] = 0


Filters = Annotated[SiteFilters, Depends()]
Paging = Annotated[SitePaging, Depends()]


@dataclass
class SitePage:
    """Each site is as in `shardcrawl sites list --json`. `groups` gives the size of every group."""

    sites: list[dict[str, Any]]
    total: int
    groups: dict[str, int]


@router.get("/api/sites")
def list_sites(services: Services, filters: Filters, paging: Paging, limit: Limit = _PAGE_SIZE) -> SitePage:
    """The list of sites, each with its health."""
    sites, total, groups = _listed(services, filters, paging, limit)
    return SitePage([site.as_json() for site in sites], total, groups)


@router.get("/sites", include_in_schema=False)
def sites_page(request: Request, services: Services, filters: Filters, paging: Paging) -> HTMLResponse:
    sites, total, groups = _listed(services, filters, paging, _PAGE_SIZE)
    return render(
        request,
        "sites.html",
        sites=sites,
        total=total,
        groups=groups,
        filters=filters.checked(),
        paging=paging,
        limit=_PAGE_SIZE,
        watching=services.monitor.watching(),
        formats=_FORMATS,
    )


@router.get("/api/sites/export", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def export_sites(
    services: Services,
    filters: Filters,
    format: Annotated[str, one_of(_FORMATS, "The kind of file."), blank_means("opml")] = "opml",
) -> Response:
    """The list as a file. Rules may hold secrets, so only `shardcrawl sites export` writes them."""
    if format not in _FORMATS:
        raise QueryError(f"format must be one of: {', '.join(_FORMATS)}.")
    sites = services.backend.pool.ask(lambda store: list(Sites(store).scan(**filters.checked())), slow=True)
    # Excel takes a CSV file for UTF-8 only if it has a byte order mark.
    body = write_list(sites, format).encode("utf-8-sig" if format == "csv" else "utf-8")
    headers = {"Content-Disposition": f'attachment; filename="sites.{format}"'}
    return Response(body, media_type="text/plain", headers=headers)


@router.get("/api/site")
def get_site(request: Request, services: Services, url: SiteUrl) -> dict[str, Any]:
    """One site as in `shardcrawl sites show --json`, with its `dead_letters`, which are null while the
    frontier is away. Its `rule` may hold secrets, so it is null unless you may make changes.
    /api/items?host=&sort=published lists its posts."""
    site, history = _site(services, url)
    return {
        **site.as_json(),
        **history._asdict(),
        "polls": [poll._asdict() for poll in history.polls],
        "dead_letters": _dead_letters(services, site),
        "rule": rule_text(site) if request.state.may_write else None,
    }


@router.get("/sites/show", include_in_schema=False)
def site_page(request: Request, services: Services, url: SiteUrl) -> HTMLResponse:
    site, history = _site(services, url)
    return render(
        request,
        "site.html",
        site=site,
        history=history,
        rule=rule_text(site),
        pattern=_pattern(history, Clock.of(request), Language.of(request)),
        page=services.backend.page(Query.from_text(host=site.host, sort="published"), "", _NEWEST_POSTS),
        dead_letters=_dead_letters(services, site),
        watching=services.monitor.watching(),
    )


def _listed(
    services: Parts, filters: SiteFilters, paging: SitePaging, limit: int
) -> tuple[list[Site], int, dict[str, int]]:
    if paging.sort not in SORTS:
        raise QueryError(f"sort must be one of: {', '.join(SORTS)}.")
    wanted = filters.checked()

    def read(store: Store) -> tuple[list[Site], int, dict[str, int]]:
        sites = Sites(store)
        return sites.page(**vars(paging), limit=limit, **wanted), sites.count(**wanted), sites.groups()

    return services.backend.pool.ask(read)


def _site(services: Parts, url: str) -> tuple[Site, History]:
    def read(store: Store) -> tuple[Site, History]:
        sites = Sites(store)
        with suppress(ConfigError):
            if site := sites.get(url):
                return site, sites.history(site.key)
        raise HTTPException(404, "That site is not in the list.")

    return services.backend.pool.ask(read)


def _dead_letters(services: Parts, site: Site) -> list[DeadLetter] | None:
    def read() -> list[DeadLetter]:
        with closing(open_frontier(services.config, read_only=True)) as frontier:
            return [DeadLetter.of(letter) for letter in frontier.dead_letters(clock_of(site.url))]

    try:
        return in_time("The frontier", read)
    except ShardcrawlError:
        return None


def _pattern(history: History, clock: Clock, language: Language) -> Chart | None:
    """The share of a day's posts that falls in each of the reader's hours."""
    if not (sum(history.weekday) and sum(history.weekend)):
        return None
    midnight = clock.now().replace(hour=0, minute=0, second=0, microsecond=0)
    hours = [midnight + timedelta(hours=hour) for hour in range(24)]
    days = {language.say("Weekdays"): history.weekday, language.say("Weekends"): history.weekend}
    lines = [
        (name, [100 * posts[hour.astimezone(UTC).hour] / sum(posts) for hour in hours])
        for name, posts in days.items()
    ]
    return Chart.of(hours, lines)
