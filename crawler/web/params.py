"""What the routes share: their parameters, and the parts that they work with."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from fastapi import Query as Param
from pydantic import BeforeValidator

from shardcrawl.crawler.report.status import PERIODS
from shardcrawl.crawler.web.backend import Backend
from shardcrawl.crawler.web.export import Exports
from shardcrawl.crawler.web.monitor import Monitor
from shardcrawl.crawler.web.render import Outcomes
from shardcrawl.crawler.web.trending import ORDERS, Trending
from shardcrawl.pipelines.search.query import MAX_PAGE_SIZE, PAGE_SIZE
from shardcrawl.pipelines.trends import KINDS


@dataclass
class Failure:
    """One line that names the cause."""

    detail: str


def new_router(prefix: str = "") -> APIRouter:
    return APIRouter(
        prefix=prefix,
        responses={
            "4XX": {"model": Failure, "description": "A bad parameter, no such thing, or no right to it."},
            503: {"model": Failure, "description": "The store is away. Try again."},
        },
        generate_unique_id_function=lambda route: route.name,
    )


def blank_means(default: object) -> BeforeValidator:
    """A form sends the fields that were left empty too."""
    return BeforeValidator(lambda value: default if value == "" else value)


def one_of(choices: tuple[str, ...], description: str) -> object:
    """Documents the choices. The library checks them, so the terminal gets the same message."""
    return Param(description=description, json_schema_extra={"enum": list(choices)})


class Parts:
    """What the routes work with."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.config = backend.config
        self.confirmations = self.config.integer("RECHECK_CONFIRMATIONS")
        self.exports = Exports(backend)
        self.outcomes = Outcomes()
        self.monitor = Monitor(backend)
        self.trending = Trending(backend)


async def _parts(request: Request) -> Parts:
    parts: Parts = request.app.state.parts
    return parts


Services = Annotated[Parts, Depends(_parts)]
Flag = Annotated[bool, blank_means(False)]
CursorText = Annotated[str, Param(description="The next_cursor or previous_cursor of an earlier answer.")]
Limit = Annotated[
    int, Param(ge=1, le=MAX_PAGE_SIZE, description=f"From 1 to {MAX_PAGE_SIZE}."), blank_means(PAGE_SIZE)
]
Name = Annotated[str, Param(description="The author's whole name.")]
Period = Annotated[str, one_of(tuple(PERIODS), "How far back the activity goes."), blank_means("1h")]
By = Annotated[str, one_of(KINDS, "What is counted."), blank_means("term")]
WindowText = Annotated[
    str, Param(description="Hours, days or weeks, such as 24h or 7d; or all."), blank_means("all")
]
First = Annotated[int, Param(ge=1, le=2**63), blank_means(1)]  # The number of a page's first result.
TrendOrder = Annotated[
    str, one_of(ORDERS, "rising goes by the gain over the window before."), blank_means("top")
]
ZoneName = Annotated[
    str, Param(description="Such as Asia/Shanghai or +08:00. Days begin at its midnight. The default is UTC.")
]
