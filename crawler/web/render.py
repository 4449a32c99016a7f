"""Turns a template and its values into a page."""

import html
import json
import re
import secrets
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from typing import Any
from urllib.parse import quote, quote_plus, urlencode

import idna
import jinja2
from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import HTMLResponse

from shardcrawl.crawler.report.status import is_paused
from shardcrawl.crawler.web import assets
from shardcrawl.crawler.web.charts import number
from shardcrawl.crawler.web.clock import Clock
from shardcrawl.crawler.web.export import MEDIA_TYPES
from shardcrawl.crawler.web.language import COOKIE, Language
from shardcrawl.pipelines.moments import iso
from shardcrawl.pipelines.search.query import MAX_PAGE_SIZE, MAX_TEXT, PAGE_SIZE
from shardcrawl.pipelines.search.text import Clause, highlight

_YEAR = 365 * 24 * 3600
_OUTCOMES_KEPT = 100
_PUNYCODE = re.compile(r"(?<![\w-])xn--[a-z0-9-]+")
_UP_TO_THE_PATH = re.compile(r"^\w+://[^/?#]*")


class Outcomes:
    """The results of the last changes. The page after a change names one in `?done=`."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, tuple[str, object]] = OrderedDict()

    def keep(self, action: str, result: object) -> str:
        name = secrets.token_urlsafe(9)
        self._kept[name] = (action, result)
        if len(self._kept) > _OUTCOMES_KEPT:
            self._kept.popitem(last=False)
        return name

    def named_by(self, request: Request) -> tuple[str, object] | None:
        return self._kept.get(request.query_params.get("done", ""))


def link(path: str, /, **values: object) -> str:
    """An address in this app. Empty values are left out."""
    # With a second slash in front, the path would read as another site.
    path = "/" + quote(path.lstrip("/"), errors="replace")
    query = urlencode({name: 1 if value is True else value for name, value in values.items() if value})
    return f"{path}?{query}" if query else path


def _here(request: Request, /, **changes: object) -> str:
    kept = {name: value for name, value in request.query_params.items() if name not in ("lang", "done")}
    return link(request.scope["path"], **kept | changes)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _with_code(text: str | None) -> Markup:
    """With what stands between backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text or ""))))


def _marked(text: str, clauses: Sequence[Clause]) -> Markup:
    """With what a search matched in it marked."""
    pieces = ((html.escape(piece), is_match) for piece, is_match in highlight(text, clauses))
    return Markup("".join(f"<mark>{piece}</mark>" if is_match else piece for piece, is_match in pieces))


def _author_links(names: Iterable[str], clauses: Sequence[Clause], separator: str) -> Markup:
    links = (
        f'<a href="/author?name={quote_plus(name)}"><bdi>{_marked(name, clauses)}</bdi></a>' for name in names
    )
    return Markup(html.escape(separator).join(links))


def _moment(time: date, clock: Clock, zone: bool = False, day: bool = True) -> Markup:
    """A time in the reader's zone, or a day. Lists leave the zone out, and name it once."""
    offset = clock.offset(time) if isinstance(time, datetime) else ""
    text = clock.text(time) if day else clock.text(time)[-5:]
    if zone and offset:
        text += f" {offset}"
    return Markup(f'<time datetime="{time.isoformat()}" title="{offset}">{text}</time>')


def _readable_host(host: str) -> str:
    """With each label in its own script, not in punycode."""

    def decoded(label: re.Match[str]) -> str:
        with suppress(UnicodeError):
            return idna.decode(label[0])
        return label[0]

    return _PUNYCODE.sub(decoded, host)


def _readable_url(url: str) -> str:
    return _UP_TO_THE_PATH.sub(lambda origin: _readable_host(origin[0]), url)


_environment = jinja2.Environment(
    loader=jinja2.FunctionLoader(assets.template), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_environment.globals.update(
    link=link,
    iso=iso,
    zip=zip,
    static=assets.static(),
    max_text=MAX_TEXT,
    page_size=PAGE_SIZE,
    max_page_size=MAX_PAGE_SIZE,
    export_formats=MEDIA_TYPES,
)
# What a list shows of each post is a filter, since a macro's call costs several times as much.
_environment.filters.update(
    marked=_marked,
    author_links=_author_links,
    moment=_moment,
    number=number,
    plain=_plain,
    with_code=_with_code,
    readable_host=_readable_host,
    readable_url=_readable_url,
)
_environment.tests.update(
    web_link=re.compile("https?://", re.IGNORECASE | re.ASCII).match,
    date_or_blank=re.compile(r"(\d{4}-\d\d-\d\d)?").fullmatch,
    timed=lambda moment: isinstance(moment, datetime),
    paused=is_paused,
)


def fill(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(values)


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    language, services = Language.of(request), request.app.state.parts
    theme = request.cookies.get("shardcrawl_theme")
    page = fill(
        template,
        request=request,
        status=status,
        language=language,
        clock=Clock.of(request),
        theme=theme if theme in ("light", "dark") else "",
        may_write=request.state.may_write,
        outcome=services.outcomes.named_by(request),
        confirmations=services.confirmations,
        here=partial(_here, request),
        _=language.say,
        **values,
    )
    response = HTMLResponse(page.encode(errors="replace"), status)
    if request.query_params.get("lang") == language.code:
        response.set_cookie(COOKIE, language.code, max_age=_YEAR, httponly=True)
    return response
