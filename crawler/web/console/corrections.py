"""Putting posts right: hide, unhide, erase and reread."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import HTTPException, Request
from fastapi import Query as Param
from starlette.responses import HTMLResponse

from shardcrawl.crawler.spiders.recheck.reread import SPIDER, queue_rereads
from shardcrawl.crawler.web.console.actions import Changed, Order, Writer, action
from shardcrawl.crawler.web.params import Limit, Parts, Services, new_router
from shardcrawl.crawler.web.render import render
from shardcrawl.pipelines import corrections
from shardcrawl.pipelines.errors import ConfigError, UnavailableError
from shardcrawl.pipelines.search.query import PAGE_SIZE
from shardcrawl.pipelines.search.results import Finder, Item
from shardcrawl.pipelines.store import Store

router = new_router()

Change = Literal["hide", "unhide", "erase"]
Before = Annotated[str, Param(description="For the next page, the id of the last item of this one.")]

# The posts that each change can touch.
_SHOWN: dict[Change, Literal["current", "hidden", "versions"]] = {
    "hide": "current",
    "unhide": "hidden",
    "erase": "versions",
}


class Rereading(Order):
    url: str = ""
    """The post at this URL."""
    host: str = ""
    """The posts of this host."""


class Correction(Rereading):
    id: str = ""
    """The post that has the item with this opaque id."""
    author: str = ""
    """The posts by this author, by the whole name. With `host`, only those on that host."""
    yes: bool = False
    """Without it, nothing is changed."""


@dataclass
class Touched:
    """`count` posts were changed, or would be if `done` is false. Then `sample` has the first few."""

    done: bool
    count: int
    sample: list[Item]


@action(router, "/posts/hide")
def hide_posts(services: Services, order: Correction) -> Touched:
    """Leave posts out of lists, searches, counts and exports."""
    return _correct(services, "hide", order)


@action(router, "/posts/unhide")
def unhide_posts(services: Services, order: Correction) -> Touched:
    """Show hidden posts again."""
    return _correct(services, "unhide", order)


@action(router, "/posts/erase")
def erase_posts(services: Services, order: Correction) -> Touched:
    """Remove the text of posts for good. By `author`, a post with other authors only loses the name."""
    return _correct(services, "erase", order)


@action(router, "/posts/reread")
def reread_posts(services: Services, order: Rereading) -> Changed:
    """Fetch posts again in the background, and read them under today's rules."""
    if bool(order.url) == bool(order.host):
        raise ConfigError("Give either a URL or a host.")
    services.backend.pool.check()
    count = queue_rereads(services.config, host=order.host or None, url=order.url or None)
    services.backend.children.start("crawl", SPIDER)
    return Changed(count)


@router.get("/api/hidden", dependencies=[Writer])
def list_hidden(services: Services, before: Before = "", limit: Limit = PAGE_SIZE) -> list[Item]:
    """The hidden posts, the last stored first. Only those who may make changes see them."""

    def read(store: Store) -> list[Item]:
        finder = Finder(store, services.backend.snapshot())
        before_id = _row_id(finder, before) if before else None
        return finder.items(store.rows(0, limit, before_id=before_id, descending=True, show="hidden"))

    return services.backend.pool.ask(read, slow=True)


@router.get("/posts", include_in_schema=False, dependencies=[Writer])
def posts_page(
    request: Request,
    services: Services,
    change: Change | None = None,
    id: str = "",
    url: str = "",
    host: str = "",
    author: str = "",
    before: str = "",
) -> HTMLResponse:
    order = Correction(id=id, url=url, host=host, author=author)
    values: dict[str, object] = {"change": change, "order": order.model_dump(exclude={"yes"})}
    try:
        if change:
            values["touched"] = _correct(services, change, order)
    except ConfigError as problem:
        values["problem"] = problem
    return render(request, "corrections.html", 200, hidden=list_hidden(services, before), **values)


def _correct(services: Parts, change: Change, order: Correction) -> Touched:
    # Choosing by host or author scans every shard, so it takes none of the connections that pages share.
    services.backend.pool.check()
    with Store(services.config, read_only=True) as store:
        finder = Finder(store, services.backend.snapshot())
        ids = [_row_id(finder, order.id)] if order.id else []
        urls = [order.url] if order.url else []
        choice = corrections.Choice(ids, urls, order.host or None, order.author or None)
        post_ids, sample = corrections.find(store, choice, _SHOWN[change])
        items = finder.items(sample)
    if order.yes and _apply(services, change, choice, post_ids):
        return Touched(True, len(post_ids), [])
    if not post_ids:
        raise ConfigError("No such post was found, so nothing was changed.")
    return Touched(False, len(post_ids), items)


def _apply(services: Parts, change: Change, choice: corrections.Choice, post_ids: list[int]) -> bool:
    """False if there was nothing to do. With no post left to choose, an erase may still need finishing."""
    with services.backend.writable_store() as store:
        if change == "erase":
            changed = corrections.erase(store, services.config, choice)
        elif change == "hide":
            changed = store.hide(post_ids)
        else:
            changed = store.unhide(post_ids)
        # The next page should show the change. If the index is far behind, that page says so.
        with suppress(UnavailableError):
            services.backend.level_snapshot(store)
    return changed > 0


def _row_id(finder: Finder, item_id: str) -> int:
    row_id = finder.ids.item(item_id)
    if row_id is None:
        raise HTTPException(404, "This store has no item with that id.")
    return row_id
