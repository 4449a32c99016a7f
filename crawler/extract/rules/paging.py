"""The next request of a paged listing or API, by a rule's `next`."""

import json
import re
from typing import Any
from urllib.parse import parse_qsl, quote

from shardcrawl.crawler.extract.model import NextRequest
from shardcrawl.crawler.extract.rules.selectors import compile_selector
from shardcrawl.crawler.extract.urls import canonical

MAX_NEXT = 100


def next_requests(
    paging: str | dict[str, Any], root: Any, current: NextRequest, base: str, has_items: bool
) -> list[NextRequest]:
    """`root` is the parsed reply to `current`. The last page gives no request."""
    if isinstance(paging, str):
        urls = (canonical(text, base) for text in compile_selector(paging).texts(root, "href")[:MAX_NEXT])
        requests = [current._replace(url=url) for url in dict.fromkeys(urls) if url]
    elif "from" in paging:
        selector = compile_selector(paging["from"])
        # A number stays a number in a JSON body.
        values = [value for value in selector.select(root) if type(value) is int] or selector.texts(root)
        requests = [_with(current, paging["param"], values[-1])] if values else []
    else:
        step = paging.get("step", 1)
        old = _value(current, paging["param"])
        number = int(str(old)) if re.fullmatch(r"-?[0-9]{1,18}", str(old)) else 1 if step == 1 else 0
        new = str(number + step) if isinstance(old, str) else number + step
        requests = [_with(current, paging["param"], new)] if has_items and number + step >= 0 else []
    return [request for request in requests if request != current]


def _json_body(request: NextRequest) -> dict[str, Any] | None:
    try:
        body = json.loads(request.body)
    except ValueError:
        return None
    return body if isinstance(body, dict) else None


def _holder(body: dict[str, Any], name: str) -> tuple[dict[str, Any], str]:
    """The object and key that a dotted name such as `variables.after` stands for."""
    while name not in body and isinstance(body.get(name.partition(".")[0]), dict) and "." in name:
        first, _, name = name.partition(".")
        body = body[first]
    return body, name


def _form(text: str) -> dict[str, str]:
    return dict(parse_qsl(text, keep_blank_values=True))


def _value(request: NextRequest, name: str) -> Any:
    query = _form(request.url.partition("?")[2])
    if name in query:
        return query[name]
    body = _json_body(request)
    if body is None:
        return _form(request.body).get(name)
    holder, key = _holder(body, name)
    return holder.get(key)


def _with(request: NextRequest, name: str, value: str | int) -> NextRequest:
    """The parameter is set where it already is. If it is nowhere: in a POST's body, or a GET's query."""
    address, _, query = request.url.partition("?")
    if request.method == "GET" or name in _form(query):
        return request._replace(url=canonical(f"{address}?{_set(query, name, value)}") or request.url)
    body = _json_body(request)
    if body is None:
        return request._replace(body=_set(request.body, name, value))
    holder, key = _holder(body, name)
    holder[key] = value
    return request._replace(body=json.dumps(body))


def _set(form: str, name: str, value: str | int) -> str:
    """Other parameters stay byte for byte, since they may not be UTF-8."""
    pair = f"{quote(name, safe='[]')}={quote(str(value), safe='', errors='replace')}"
    parts = [pair if name in _form(part) else part for part in form.split("&") if part]
    return "&".join(parts if pair in parts else [*parts, pair])
