"""The JSON API. Docstrings here are its public documentation."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import HTTPException, Path
from fastapi import Query as Param
from starlette.responses import Response

from shardcrawl.crawler.web.export import MEDIA_TYPES, Sheet
from shardcrawl.crawler.web.failures import bad_parameter
from shardcrawl.crawler.web.monitor import Status
from shardcrawl.crawler.web.params import (
    By,
    CursorText,
    Flag,
    Limit,
    Name,
    Period,
    Services,
    TrendOrder,
    WindowText,
    ZoneName,
    blank_means,
    new_router,
    one_of,
)
from shardcrawl.crawler.web.searching import Search
from shardcrawl.crawler.web.trending import Point, Trends
from shardcrawl.pipelines.search.query import PAGE_SIZE, QueryError
from shardcrawl.pipelines.search.results import Author, Item, Page
from shardcrawl.pipelines.transfer.fields import ALL_FIELDS, known_field
from shardcrawl.pipelines.transfer.sorting import Order


@dataclass
class Lookup:
    """`item` is the row that the given one would be a duplicate of."""

    stored: bool
    item: Item | None


ItemId = Annotated[str, Path(description="An item's opaque id.")]

_NO_SUCH_ITEM = "This store has no item with that id."

router = new_router("/api")


@router.get("/items")
def search_items(services: Services, form: Search, cursor: CursorText = "", limit: Limit = PAGE_SIZE) -> Page:
    """Search, or with no parameters list the last stored items. Paging never repeats or skips an item."""
    return services.backend.page(form.query(services), cursor, limit)


@router.get("/items/{id}")
def get_item(services: Services, id: ItemId) -> Item:
    """One item, as the store has it now."""
    item = services.backend.find(lambda finder: finder.item(id))
    if item is None:
        raise HTTPException(404, _NO_SUCH_ITEM)
    return item


@router.get("/items/{id}/versions")
def get_versions(services: Services, id: ItemId) -> list[Item]:
    """Every version of that item's post, the first stored first."""
    return with_versions(services, id)[1]


def with_versions(services: Services, id: str) -> tuple[Item, list[Item]]:
    versions = services.backend.find(lambda finder: finder.versions(id))
    for version in versions:
        if version.id == id:
            return version, versions
    raise HTTPException(404, _NO_SUCH_ITEM)


@router.get("/lookup")
def look_up(
    services: Services,
    title: Annotated[str, Param(description="The whole title. Case matters, white space does not.")],
    author: Annotated[list[str], Param(description='Repeat it for several, or join them with "; ".')] = [],  # noqa: B006
    url: Annotated[
        str, Param(description="Needed if there is no author: the site then tells items apart.")
    ] = "",
) -> Lookup:
    """Is this title and author stored? It asks the store by key, so the answer never lags."""
    item = services.backend.find(lambda finder: finder.lookup(title, author, url))
    return Lookup(item is not None, item)


@router.get("/author")
def get_author(services: Services, name: Name) -> Author:
    """How many items an author has, and when they were crawled. /api/items?author= lists them."""
    author = services.backend.find(lambda finder: finder.author(name))
    if author is None:
        raise HTTPException(404, "This store has no item by that author.")
    return author


@router.get(
    "/export",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
def export_items(
    services: Services,
    form: Search,
    format: Annotated[str, one_of(tuple(MEDIA_TYPES), "The kind of file."), blank_means("jsonl")] = "jsonl",
    columns: Annotated[str, Param(description=f"Split on commas, from: {', '.join(ALL_FIELDS)}.")] = "",
    order: Annotated[str, Param(description="Columns to sort by, as in host,published_at:desc.")] = "",
    local_times: Annotated[Flag, Param(description="Write times in `timezone`. XLSX always does.")] = False,
    failing: Annotated[Flag, Param(description="Only links that fail their checks, with the cause.")] = False,
    versions: Annotated[Flag, Param(description="The earlier versions of each post too.")] = False,
) -> Response:
    """All of a search's results, streamed as a file. If the store fails midway, the download breaks off.

    While the index catches up, the answer is 503 rather than a short file.
    """
    if format not in MEDIA_TYPES:
        raise QueryError(f"format must be one of: {', '.join(MEDIA_TYPES)}.")
    with bad_parameter():
        names = [known_field(name, "columns") for name in columns.replace(",", " ").split()]
        orders = [Order.parse(name) for name in order.replace(",", " ").split()]
    sheet = Sheet(format, list(dict.fromkeys(names)), orders, local_times, failing, versions)
    return services.exports.download(form.query(services), sheet)


@router.get("/status")
def get_status(services: Services, period: Period = "1h", limit: Limit = PAGE_SIZE) -> Status:
    """All that the dashboard shows. It answers 200 in an outage too: see store_error and frontier_error."""
    return services.monitor.status(period, limit)


@router.get("/trends")
def get_trends(
    services: Services,
    by: By = "term",
    window: WindowText = "all",
    order: TrendOrder = "top",
    limit: Limit = PAGE_SIZE,
    timezone: ZoneName = "",
) -> Trends:
    """The authors, hosts, titles or title terms with the most posts or the most gain, by published time."""
    return services.trending.report(by, window, order, limit, timezone)


@router.get("/trends/series")
def get_series(
    services: Services,
    value: Annotated[str, Param(description="An author, host, title or term.")],
    by: By = "term",
    window: WindowText = "all",
    timezone: ZoneName = "",
) -> list[Point]:
    """One value's items by the hour, for a window in hours, or else by the day."""
    return services.trending.series(by, value, window, timezone)
