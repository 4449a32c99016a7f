"""Alerts: a saved search, or the health of sites, sent to a webhook or an apprise service."""

from typing import Any, Literal

from fastapi import Request
from starlette.responses import HTMLResponse

from shardcrawl.crawler.web.console.actions import Changed, Order, action
from shardcrawl.crawler.web.params import Services, new_router
from shardcrawl.crawler.web.render import render
from shardcrawl.pipelines import alerts

router = new_router()


class AlertName(Order):
    name: str
    """The alert's name."""


class NewAlert(AlertName):
    target: str
    """A webhook's URL, or an apprise URL. It may not be a private address."""
    on: Literal["posts", "sites"] = "posts"
    """New posts that match the fields below, or sites that break and recover."""
    q: str = ""
    """Words, as in /api/items."""
    author: str = ""
    """One author's whole name."""
    host: str = ""
    """A host. *.example.org adds subdomains."""
    term: str = ""
    """A term, as trends count it."""
    title: str = ""
    """A whole title."""


@router.get("/api/alerts")
def list_alerts(services: Services) -> list[dict[str, Any]]:
    """The alerts, as in `shardcrawl alerts list --json`. The secret part of a target is left out."""
    return [alert.as_json() for alert in services.backend.pool.ask(alerts.saved)]


@router.get("/alerts", include_in_schema=False)
def alerts_page(request: Request, services: Services) -> HTMLResponse:
    return render(request, "alerts.html", alerts=services.backend.pool.ask(alerts.saved))


@action(router, "/alerts/add")
def add_alert(services: Services, order: NewAlert) -> dict[str, Any]:
    """Save an alert. It tells of what happens from now on."""
    search = order.model_dump() if order.on == "posts" else None
    with services.backend.writable_store() as store:
        return alerts.add(store, services.config, order.name, order.target, search).as_json()


@action(router, "/alerts/remove")
def remove_alert(services: Services, order: AlertName) -> Changed:
    """Remove an alert, with all that it has yet to deliver."""
    with services.backend.writable_store() as store:
        alerts.remove(store, order.name)
    return Changed(1)


@action(router, "/alerts/test")
def try_alert(services: Services, order: AlertName) -> Changed:
    """Send a test message now."""
    with services.backend.writable_store() as store:
        alerts.send_test(store, services.config, order.name)
    return Changed(1)
