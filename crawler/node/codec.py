"""Scrapy requests as frontier tasks. Payloads are JSON, never pickle: reading one runs no code.

A payload is `[url]` or `[url, meta]` for a plain link, and an object of the request's attributes otherwise.
A value that JSON lacks is `{"$": tag, "v": ...}`.
"""

import base64
import datetime
import inspect
import json
import pkgutil
import sys
import uuid
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable
from decimal import Decimal
from enum import Enum
from functools import partial
from typing import Any

from itemadapter import ItemAdapter
from scrapy import Request, Spider
from scrapy.http import Headers

from shardcrawl.crawler.frontier.base import Task
from shardcrawl.crawler.frontier.naming import clock_of, fingerprint

_OWN_ATTRIBUTES = frozenset({"url", "callback", "errback", "headers", "priority", "method", "encoding"})
_LOCAL_META = frozenset({"download_latency"})
_PRIORITY_LIMIT = 2**31 - 2  # The highest is kept for robots.txt.
_TEXT_TYPES: dict[str, tuple[type, Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.fromisoformat),
    "decimal": (Decimal, Decimal),
    "uuid": (uuid.UUID, uuid.UUID),
}
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {"Counter": Counter, "OrderedDict": OrderedDict}

dumps = json.JSONEncoder(separators=(",", ":")).encode


class NotShareableError(ValueError):
    """A request cannot travel through the frontier. The message says which part, and what to do."""


def link_task(url: str, meta_json: str = "") -> Task:
    """A plain GET of a canonical URL with the spider's default callback, made without a `Request`."""
    return Task(
        fingerprint(url), clock_of(url), f"[{dumps(url)},{meta_json}]" if meta_json else f"[{dumps(url)}]"
    )


def request_task(request: Request, spider: Spider, request_fingerprint: int, force: bool) -> Task:
    priority = max(-_PRIORITY_LIMIT, min(_PRIORITY_LIMIT, request.priority))
    return Task(request_fingerprint, clock_of(request.url), encode(request, spider), priority, force)


def encode(request: Request, spider: Spider) -> str:
    fields: dict[str, Any] = {"url": request.url}
    for name in request.attributes:
        if name not in _OWN_ATTRIBUTES and (value := getattr(request, name)):
            if name == "meta":
                value = {key: each for key, each in value.items() if key not in _LOCAL_META}
            try:
                fields[name] = _Packer(spider).pack(value, name)
            except RecursionError:
                raise NotShareableError(f"its {name} contains itself. Pass plain data.") from None
    for name in ("callback", "errback"):
        if function := getattr(request, name):
            fields[name] = _method_name(spider, function, name)
    if request.headers:
        fields["headers"] = {
            name.decode("latin-1"): [value.decode("latin-1") for value in values]
            for name, values in request.headers.items()
        }
    if request.method != "GET":
        fields["method"] = request.method
    if request.encoding != "utf-8":
        fields["encoding"] = request.encoding
    if type(request) is not Request:
        fields["class"] = _class_name(type(request))
    return dumps(fields)


def decode(payload: str, priority: int, spider: Spider) -> Request:
    if payload.startswith("["):
        url, *meta = json.loads(payload)
        return Request(url, priority=priority, meta={"verbatim_url": True, **(meta[0] if meta else {})})
    fields = json.loads(payload, object_hook=partial(_unpack, spider))
    kind = Request
    if "class" in fields:
        kind = _find_class(fields.pop("class"), lambda cls: issubclass(cls, Request))
    for name in ("callback", "errback"):
        if name in fields:
            if not callable(method := getattr(spider, fields[name], None)):
                raise NotShareableError(f"the spider has no {name} named {fields[name]!r}.")
            fields[name] = method
    if "headers" in fields:
        fields["headers"] = Headers(fields["headers"], encoding="latin-1")
        fields["headers"].encoding = fields.get("encoding", "utf-8")
    request: Request = kind(priority=priority, **fields)
    return request


def without_meta(payload: str, keys: Iterable[str]) -> str:
    """`payload` less some meta keys. One that has none of them is returned as it is."""
    present = [key for key in keys if dumps(key) in payload]
    if not (present and payload.startswith('{"url":')):
        return payload
    fields = json.loads(payload)
    for key in present:
        fields.get("meta", {}).pop(key, None)
    return dumps(fields)


def _method_name(spider: Spider, function: Any, role: str) -> str:
    name: str = getattr(function, "__name__", "")
    if getattr(spider, name, None) == function:
        return name
    if getattr(function, "__self__", None) is spider:  # A decorator or an alias changed its name.
        for name, method in inspect.getmembers(spider, inspect.ismethod):
            if method == function:
                return name
    raise NotShareableError(f"its {role} {name or function!r} is not a method of the spider. Make it one.")


def _class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _find_class(name: str, is_allowed: Callable[[type], bool]) -> Any:
    """A class that the spider has imported already. A payload never causes an import."""
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, part, None)
    if not (isinstance(found, type) and is_allowed(found)):
        raise NotShareableError(f"the class {name} is not defined at the top of an imported module.")
    return found


def _is_enum(cls: type) -> bool:
    return issubclass(cls, Enum)


def _serializers(spider: Spider) -> dict[str, Any]:
    """META_SERIALIZERS: by the import path of a class, an object with `dumps` and `loads`, or its path."""
    given = spider.settings.getdict("META_SERIALIZERS") if hasattr(spider, "settings") else {}
    return {kind if isinstance(kind, str) else _path(kind): serializer for kind, serializer in given.items()}


def _path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def _load(serializer: Any) -> Any:
    return pkgutil.resolve_name(serializer) if isinstance(serializer, str) else serializer


class _Packer:
    def __init__(self, spider: Spider) -> None:
        self._spider = spider

    def pack(self, value: Any, where: str) -> Any:
        pack = self.pack
        if isinstance(value, Enum):
            name = _class_name(_find_class(_class_name(type(value)), _is_enum))
            return {"$": "enum", "v": [name, pack(value.value, where)]}
        if value is None or isinstance(value, str | int | float):
            return value
        if type(value) is list:
            return [pack(each, where) for each in value]
        if type(value) in _MAPPINGS.values():
            return {"$": type(value).__name__, "v": pack(dict(value), where)}
        if type(value) is dict:
            if "$" not in value and all(isinstance(key, str) for key in value):
                return {key: pack(each, f"{where}[{key!r}]") for key, each in value.items()}
            return {"$": "dict", "v": [[pack(key, where), pack(each, where)] for key, each in value.items()]}
        if isinstance(value, bytes):
            return {"$": "bytes", "v": base64.b64encode(value).decode()}
        if type(value) in _COLLECTIONS.values():
            return {"$": type(value).__name__, "v": [pack(each, where) for each in value]}
        for tag, (kind, _) in _TEXT_TYPES.items():
            if isinstance(value, kind):
                return {"$": tag, "v": str(value)}
        serializers = _serializers(self._spider)
        for path in map(_path, type(value).__mro__):
            if path in serializers:
                return {"$": "serialized", "v": [path, pack(_load(serializers[path]).dumps(value), where)]}
        if ItemAdapter.is_item(value) and not isinstance(value, dict):
            name = _class_name(_find_class(_class_name(type(value)), ItemAdapter.is_item_class))
            return {"$": "item", "v": [name, pack(dict(ItemAdapter(value)), where)]}
        raise NotShareableError(
            f"its {where} is a {type(value).__name__}, which JSON cannot hold. Pass plain data, or add "
            f"{_path(type(value))} to META_SERIALIZERS."
        )


def _unpack(spider: Spider, value: dict[str, Any]) -> Any:
    if "$" not in value:
        return value
    tag, content = value["$"], value["v"]
    if tag == "dict":
        return dict(content)
    if tag == "bytes":
        return base64.b64decode(content)
    if tag == "item":
        return _find_class(content[0], ItemAdapter.is_item_class)(**content[1])
    if tag == "enum":
        return _find_class(content[0], _is_enum)(content[1])
    if tag in _MAPPINGS:
        return _MAPPINGS[tag](content)
    if tag == "serialized":
        if (serializer := _serializers(spider).get(content[0])) is None:
            raise NotShareableError(f"this node has no {content[0]} in its META_SERIALIZERS.")
        return _load(serializer).loads(content[1])
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](content)
    return _TEXT_TYPES[tag][1](content)
