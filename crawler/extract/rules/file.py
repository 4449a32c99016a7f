"""Reads and checks the fields of site rules."""

import difflib
import json
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from shardcrawl.crawler.extract.rules.selectors import compile_selector
from shardcrawl.crawler.extract.urls import canonical, start_url
from shardcrawl.pipelines.config import hide_passwords
from shardcrawl.pipelines.decoding import decode
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.moments import parse_zone

ENV_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
SELECTOR_PREFIXES = ("css:", "xpath:", "json:")
RENDER_MODES = ("auto", "never", "always")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~\[\]:@-]+", re.ASCII)


def read_sites(path: Path) -> list[dict[str, Any]]:
    try:
        text = decode(path.read_bytes())
        document = tomllib.loads(re.sub(r"\r+\n?", "\n", text).rstrip("\x1a"))
    except OSError as error:
        raise ConfigError(f"Cannot read the site rules in {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        advice = " Put regular expressions in 'single quotes'." if "'\\'" in str(error) else ""
        raise ConfigError(f"{path} is not valid TOML: {error}.{advice}") from None
    sites = document.pop("site", None)
    if isinstance(sites, dict):
        sites = [sites]
    if document:
        raise ConfigError(f"{path}: `{next(iter(document))}` is outside a site. Start each with [[site]].")
    if not sites or not isinstance(sites, list) or not all(isinstance(site, dict) for site in sites):
        raise ConfigError(f"{path} has no site. Start each with a line [[site]].")
    return [checked_site(site, f"{path}, site {n}{_label(site)}: ") for n, site in enumerate(sites, 1)]


def _label(site: dict[str, Any]) -> str:
    start = site.get("start")
    first = start[0] if isinstance(start, list) and start else start
    return f" ({hide_passwords(first.split()[0])})" if isinstance(first, str) and first.split() else ""


def checked_site(site: Mapping[str, Any], where: str) -> dict[str, Any]:
    """The fields in the form that `SiteRule` holds. Checking them again changes nothing."""
    values = {}
    for name, value in site.items():
        if name not in _CHECKS:
            close = difflib.get_close_matches(name.lower(), _CHECKS, 1)
            advice = f"Did you mean `{close[0]}`?" if close else f"The fields are {', '.join(_CHECKS)}."
            raise ConfigError(f"{where}{name!r} is not a field. {advice}")
        try:
            values[name] = _CHECKS[name](value)
        except ValueError as error:
            raise ConfigError(f"{where}`{name}` {' '.join(str(error).split())}.") from None
        except ConfigError as error:
            raise ConfigError(f"{where}`{name}`: {error}" if where else str(error)) from None
    if not values.get("start"):
        raise ConfigError(f'{where}`start` is missing. Give a URL, as in start = "https://example.org/".')
    if values.get("body") and values.setdefault("method", "POST") == "GET":
        raise ConfigError(f'{where}`body` cannot go with a GET. Set method = "POST".')
    paging = values.get("next")
    if isinstance(paging, dict) and "from" not in paging and "item" not in values:
        raise ConfigError(f"{where}`next` counts pages until one has no items. Set `item` too.")
    return values


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("must be text in quotes, and not empty")
    return value


def _texts(value: Any) -> list[str]:
    return [_text(each) for each in (value if isinstance(value, list) else [value])]


def _starts(value: Any) -> list[str]:
    return list(dict.fromkeys(start_url(url) for text in _texts(value) for url in text.split()))


def _hosts(value: Any) -> list[str]:
    hosts = []
    for entry in (entry for text in _texts(value) for entry in text.replace(",", " ").split()):
        url = None if re.search(r"[/@?#\\]", entry) else canonical(f"http://{entry}/")
        if url is None or entry.count("*") > 2:
            shown = hide_passwords(entry)
            raise ValueError(f'has {shown!r}. Give host names alone, as in "*.example.org"')
        hosts.append(url[7:-1].replace("%2A", "*"))
    return hosts


def _patterns(value: Any) -> list[str]:
    for pattern in _texts(value):
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"has {pattern!r}, which is not a regular expression: {error}") from None
    return _texts(value)


def _conditions(value: Any) -> list[str]:
    for condition in _texts(value):
        if condition.startswith(SELECTOR_PREFIXES):
            _selector(condition)
        elif re.search(_patterns(condition)[0], ""):
            raise ValueError(f"has {condition!r}, which matches every page. Give text that marks the page")
    return _texts(value)


def _delay(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 86_400:
        raise ValueError("must be a number of seconds from 0 to 86400, as in delay = 2.5")
    return float(value)


def _one_line(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int) or re.search(r"[\r\n\0]", str(value)):
        raise ValueError("must have one line of text for each value")
    if "${" in ENV_REFERENCE.sub("", str(value)):
        raise ValueError("has a broken reference to the environment. Write it as ${NAME}")
    return str(value)


def _table(value: Any) -> dict[str, str]:
    if not isinstance(value, dict) or not all(_TOKEN.fullmatch(name) for name in value):
        raise ValueError('must be a table of plain names, as in { name = "value" }')
    return {name: _one_line(each) for name, each in value.items()}


def _cookies(value: Any) -> dict[str, str]:
    """A table, or the text of a Cookie header, which is kept under the empty name."""
    if isinstance(value, dict) and list(value) == [""]:
        value = value[""]
    if not isinstance(value, str):
        return _table(value)
    if "=" not in value and not ENV_REFERENCE.search(value):
        raise ValueError('must be a table, or text such as "name=value; other=value"')
    return {"": _one_line(value)}


def _proxy(value: Any) -> str:
    if not ENV_REFERENCE.search(_one_line(_text(value))):
        checked_proxy(value, {}, "it")
    return str(value)


def checked_proxy(text: str, environment: Mapping[str, str], where: str) -> str:
    """The proxy URL with variables filled in. Those in its login are escaped, so any password works."""
    login_end = text.rfind("@")

    def fill(match: re.Match[str]) -> str:
        value = environment[match[1]].strip()
        return quote(value, safe=":", errors="replace") if match.start() < login_end else value

    url = ENV_REFERENCE.sub(fill, text).strip()
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise ConfigError(f"{where} is not an HTTP proxy. Write it like http://proxy.example.org:3128.")


def _render(value: Any) -> str:
    if isinstance(value, bool):
        return "always" if value else "never"
    if str(value).lower() not in RENDER_MODES:
        raise ValueError('must be "auto", "never" or "always"')
    return str(value).lower()


def _method(value: Any) -> str:
    if _text(value).upper() not in ("GET", "POST"):
        raise ValueError('must be "GET" or "POST"')
    return str(value).upper()


def _body(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        try:
            return json.dumps(value, allow_nan=False)
        except (TypeError, ValueError):
            pass
    raise ValueError("must be text, or a table of text and numbers to send as JSON")


def _selector(value: Any) -> str:
    text = _text(value)
    try:
        compile_selector(text)
    except ValueError as error:
        raise ValueError(f"has {text!r}, which {error}") from None
    return text


def _next(value: Any) -> str | dict[str, Any]:
    if not isinstance(value, dict):
        return _selector(value)
    step = value.get("step", 1)
    if (
        set(value) not in ({"param"}, {"param", "step"}, {"param", "from"})
        or type(step) is not int
        or step == 0
    ):
        raise ValueError(
            'must be a selector, { param = "page", step = 1 } or { param = "cursor", from = "…" }'
        )
    _text(value["param"])
    if "from" in value:
        _selector(value["from"])
    return value


def _timezone(value: Any) -> str:
    parse_zone(_text(value))
    return str(value)


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "start": _starts,
    "hosts": _hosts,
    "follow": _patterns,
    "deny": _patterns,
    "delay": _delay,
    "headers": _table,
    "cookies": _cookies,
    "proxy": _proxy,
    "method": _method,
    "body": _body,
    "dead_if": _conditions,
    "blocked_if": _conditions,
    "item": _selector,
    "title": _selector,
    "author": _selector,
    "byline": _selector,
    "url": _selector,
    "next": _next,
    "published": _selector,
    "timezone": _timezone,
    "listing_if": _conditions,
    "render": _render,
}
