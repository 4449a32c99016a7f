"""Gives every failure an answer."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from shardcrawl.crawler.report.status import showable
from shardcrawl.crawler.web.render import render
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.search.query import QueryError


@contextmanager
def bad_parameter() -> Iterator[None]:
    """In a GET, a `ConfigError` is taken for the server's own fault, unless it is raised in here."""
    try:
        yield
    except ConfigError as error:
        raise QueryError(str(error)) from error


def explain(request: Request, error: Exception) -> Response:
    status, detail = 503, showable(str(error))
    if isinstance(error, HTTPException):
        status, detail = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        status = 400
        detail = showable(" ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors()))
    elif isinstance(error, QueryError) or (isinstance(error, ConfigError) and request.method == "POST"):
        status = 400
    if request.scope["path"].startswith("/api/"):
        response: Response = JSONResponse({"detail": detail}, status)
    else:
        response = render(request, "error.html", status, detail=detail)
    if status == 503:
        response.headers["Retry-After"] = "2"
    return response
