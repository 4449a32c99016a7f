"""Work for the nodes: dead letters, and a node of the app's own."""

from contextlib import closing

from shardcrawl.crawler.extract.urls import start_url
from shardcrawl.crawler.frontier import open_frontier
from shardcrawl.crawler.frontier.naming import clock_of
from shardcrawl.crawler.web.console.actions import Changed, Order, action
from shardcrawl.crawler.web.params import Services, new_router

router = new_router()


class Requeue(Order):
    host: str = ""
    """Only this host's."""
    spider: str = ""
    """Only this spider's."""


@action(router, "/requeue")
def requeue(services: Services, order: Requeue) -> Changed:
    """Put dead letters back into the queue."""
    host = clock_of(start_url(order.host)) if order.host else None
    with closing(open_frontier(services.config)) as frontier:
        return Changed(frontier.requeue(order.spider or None, host))


@action(router, "/watch")
def start_watching(services: Services, order: Order) -> Changed:
    """Run a watching node beside the app from now on, as `serve --watch` does."""
    return Changed(int(services.backend.children.keep_watching()))
