"""Turns a template and its values into a page."""

import json
import re
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse

from shardcrawl.crawler.web import assets
from shardcrawl.crawler.web.language import COOKIE, Language
from shardcrawl.pipelines.search.query import MAX_TEXT
from shardcrawl.pipelines.search.text import highlight

_YEAR = 365 * 24 * 3600


def link(path: str, /, **values: object) -> str:
    """An address in this app. Empty values are left out."""
    query = urlencode({name: 1 if value is True else value for name, value in values.items() if value})
    return f"{path}?{query}" if query else path


def _here(request: Request, /, **changes: object) -> str:
    kept = {name: value for name, value in request.query_params.items() if name != "lang"}
    # With a second slash in front, the path would read as another site.
    return link("/" + quote(request.scope["path"].lstrip("/"), errors="replace"), **kept | changes)


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}".removesuffix(".0")


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


_environment = jinja2.Environment(
    loader=jinja2.FunctionLoader(assets.template), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_environment.globals.update(link=link, highlight=highlight, static=assets.static(), max_text=MAX_TEXT)
_environment.filters.update(number=_number, plain=_plain)
_environment.tests.update(
    web_link=re.compile("https?://", re.IGNORECASE | re.ASCII).match,
    date_or_blank=re.compile(r"(\d{4}-\d\d-\d\d)?").fullmatch,
)


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    language = Language.of(request)
    theme = request.cookies.get("shardcrawl_theme")
    html = _environment.get_template(template).render(
        request=request,
        status=status,
        language=language,
        theme=theme if theme in ("light", "dark") else "",
        here=partial(_here, request),
        _=language.say,
        **values,
    )
    response = HTMLResponse(html.encode(errors="replace"), status)
    if request.query_params.get("lang") == language.code:
        response.set_cookie(COOKIE, language.code, max_age=_YEAR, httponly=True)
    return response
