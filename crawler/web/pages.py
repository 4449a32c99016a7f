"""The pages. They show what the API's routes return."""

from dataclasses import asdict
from functools import partial
from itertools import groupby

from fastapi import APIRouter, HTTPException, Request
from starlette.responses import HTMLResponse, Response

from shardcrawl.crawler.sites import Sites
from shardcrawl.crawler.web import api, assets
from shardcrawl.crawler.web.charts import Chart
from shardcrawl.crawler.web.clock import Clock
from shardcrawl.crawler.web.language import Language
from shardcrawl.crawler.web.params import By, First, Limit, Period, Services, TrendOrder
from shardcrawl.crawler.web.render import render
from shardcrawl.crawler.web.searching import Search, SearchForm
from shardcrawl.crawler.web.trending import Trends
from shardcrawl.pipelines.search.query import PAGE_SIZE, Query, QueryError

router = APIRouter(include_in_schema=False)


@router.get("/")
def search(
    request: Request, services: Services, form: Search, cursor: str = "", first: First = 1
) -> HTMLResponse:
    form.timezone = form.timezone or Clock.of(request).name
    groups = services.backend.pool.ask(lambda store: Sites(store).groups())
    shown = partial(render, request, "search.html", form=asdict(form), groups=groups)
    try:
        query = form.query(services)
        page = services.backend.page(query, cursor, PAGE_SIZE)
    except QueryError as problem:
        return shown(400, problem=problem)
    return shown(query=query, page=page, first=first)


@router.get("/latest")
def latest(
    request: Request, services: Services, group: str = "", cursor: str = "", first: First = 1
) -> HTMLResponse:
    clock = Clock.of(request)
    form = SearchForm(group=group, sort="published", timezone=clock.name)
    page = services.backend.page(form.query(services), cursor, PAGE_SIZE)
    days = groupby(page.items, lambda item: clock.day(item.published_at or item.crawled_at))
    return render(
        request,
        "latest.html",
        form=asdict(form),
        page=page,
        first=first,
        days=[(day, list(items)) for day, items in days],
        groups=services.backend.pool.ask(lambda store: Sites(store).groups()),
        watching=services.monitor.watching(),
    )


@router.get("/items/{id}")
def item(request: Request, services: Services, id: str) -> HTMLResponse:
    found, versions = api.with_versions(services, id)
    site = services.backend.pool.ask(lambda store: Sites(store).covering(found.url))
    return render(request, "item.html", item=found, versions=versions, site=site)


@router.get("/author")
def author(
    request: Request, services: Services, name: str = "", cursor: str = "", first: First = 1
) -> HTMLResponse:
    query = Query.from_text(author=name, sort="published")
    found = api.get_author(services, name)
    page = services.backend.page(query, cursor, PAGE_SIZE)
    return render(request, "author.html", author=found, page=page, first=first)


@router.get("/dashboard")
def dashboard(
    request: Request, services: Services, period: Period = "1h", limit: Limit = PAGE_SIZE
) -> HTMLResponse:
    report, say = services.monitor.status(period, limit), Language.of(request).say
    steps = report.store.activity if report.store else []
    times = [Clock.of(request).local(step.time) for step in steps]
    rates = [100 * s.duplicate / (s.new + s.duplicate) if s.new + s.duplicate else None for s in steps]
    return render(
        request,
        "dashboard.html",
        report=report,
        period=period,
        new_chart=Chart.of(times, [(say("New rows"), [step.new for step in steps])]),
        duplicate_chart=Chart(times, [(say("Duplicate rate"), rates)], [0, 25, 50, 75, 100]),
        limit=limit,
    )


@router.get("/trends")
def trends(
    request: Request, services: Services, by: By = "term", window: str = "", order: TrendOrder = "top"
) -> HTMLResponse:
    clock = Clock.of(request)

    def report_on(window: str, order: str) -> Trends:
        try:
            return services.trending.report(by, window, order, PAGE_SIZE, clock.name)
        except QueryError:  # Old counts are kept only by the UTC day. The page says where its window starts.
            return services.trending.report(by, window, order, PAGE_SIZE, "UTC")

    chosen = window or "24h"
    order = "top" if chosen == "all" else order
    report = report_on(chosen, order)
    if not (window or report.trends):  # Rather than open on an empty day.
        chosen, order = "all", "top"
        report = report_on(chosen, order)
    times = [clock.local(point.time) for point in report.items]
    lines = [(each.value, [point.count for point in each.series]) for each in report.trends if each.series]
    totals = [(Language.of(request).say("Posts"), [point.count for point in report.items])]
    return render(
        request,
        "trends.html",
        report=report,
        by=by,
        window=chosen,
        order=order,
        value_chart=Chart.of(times, lines),
        item_chart=Chart.of(times, totals),
        error=services.backend.counting.error,
    )


@router.get("/docs")
def docs(request: Request) -> HTMLResponse:
    return render(request, "docs.html", spec=request.app.openapi())


@router.get("/static/{name}")
async def static(name: str) -> Response:
    asset = assets.static().get(name)
    if asset is None:
        raise HTTPException(404)
    return Response(asset.body, media_type=asset.media_type, headers={"Cache-Control": "max-age=31536000"})
