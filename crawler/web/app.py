"""Puts the routes together."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from shardcrawl.crawler.web import api, feed, pages
from shardcrawl.crawler.web.backend import Backend
from shardcrawl.crawler.web.console import alerts, corrections, nodes, rules, site_changes, sites
from shardcrawl.crawler.web.failures import explain
from shardcrawl.crawler.web.guard import Access, Guard
from shardcrawl.crawler.web.params import Parts
from shardcrawl.pipelines.errors import ShardcrawlError

_DESCRIPTION = (
    "GET reads, and POST makes a change from a JSON body. Times are UTC. "
    "Ids and cursors are opaque, and belong to one store. "
    'A failure is {"detail": "…"} with status 400 for a bad parameter, 404 for what is not there, and 503 '
    "while the store is away. If WEB_TOKEN is set, send it as: Authorization: Bearer TOKEN."
)


def create_app(backend: Backend, access: Access) -> FastAPI:
    # FastAPI's own documentation pages load from a CDN. Ours is drawn from the same schema.
    app = FastAPI(title="shardcrawl", version="1", description=_DESCRIPTION, docs_url=None, redoc_url=None)
    app.state.parts = Parts(backend)
    for module in (api, feed, corrections, sites, site_changes, rules, alerts, nodes, pages):
        app.include_router(module.router)
    for kind in (ShardcrawlError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, explain)
    app.add_middleware(Guard, access=access)
    return app
