"""Finds the JSON that frameworks embed in a page, for their scripts to draw it from."""

import contextlib
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any
from urllib.parse import unquote

from shardcrawl.crawler.extract.hard.scripts import inline_scripts
from shardcrawl.crawler.extract.page.document import Document

_MAX_ATTRIBUTES = 5
_MAX_ROWS = 200
_PREAMBLE_CHARS = 1000  # What may stand in a script before the state.

_ASSIGNMENT = re.compile(
    r"(?:\b(?:window\.|self\.|var |let |const )[\w$]{1,40}|\b__[A-Z_]{1,40}__)\s*+=\s*+"
    r"(?:JSON\.parse\(\s*+(decodeURIComponent\(\s*+)?(?=[\"'])|(?=\[?\s*+\{\s*+\"))"
)
_FLIGHT = "self.__next_f.push([1,"
_FLIGHT_ROW = re.compile(r"^[0-9a-f]{1,6}:(?=[\[{])", re.MULTILINE)
_SINGLE_QUOTED = re.compile(r"'((?:[^'\\]++|\\.)*+)'")
_UNDEFINED = re.compile(r"(?<=[:,\[])\s*+undefined(?=\s*+[,}\]])")
_JSON = json.JSONDecoder(strict=False)
_NUXT_WRAPPERS = ("Reactive", "ShallowReactive", "Ref", "ShallowRef")


def sources(document: Document, html: str) -> Iterator[Any]:
    flight = []
    for attributes, code in inline_scripts(html):
        with contextlib.suppress(ValueError, RecursionError):
            if "/json" in attributes:  # As in Next.js, Nuxt 3, SvelteKit and Angular.
                yield _from_json_script(attributes, code)
            elif code.startswith(_FLIGHT):
                flight.append(str(_JSON.raw_decode(code, len(_FLIGHT))[0]))
            elif match := _ASSIGNMENT.search(code, 0, _PREAMBLE_CHARS):
                yield _from_assignment(code[match.end() :], is_quoted=bool(match[1]))
    # The app router of Next.js streams numbered rows, cut up over many scripts.
    stream = "".join(flight)
    for row in islice(_FLIGHT_ROW.finditer(stream), _MAX_ROWS):
        with contextlib.suppress(ValueError, RecursionError):
            yield _JSON.raw_decode(stream, row.end())[0]
    # Inertia and Discourse use an attribute.
    for node in document.tree.css("[data-page^='{'], [data-preloaded]")[:_MAX_ATTRIBUTES]:
        yield node.attrs.get("data-page") or node.attrs.get("data-preloaded")


def nested(text: str) -> Any:
    """The value of a string that holds JSON, or None."""
    with contextlib.suppress(ValueError, RecursionError):
        return _JSON.decode(text) if text.startswith(('{"', "[{")) else None
    return None


def _from_json_script(attributes: str, code: str) -> Any:
    value = _JSON.raw_decode(unquote(code) if code.startswith("%7B") else code)[0]
    return _from_table(value) if "nuxt" in attributes.lower() and isinstance(value, list) else value


def _from_assignment(code: str, *, is_quoted: bool) -> Any:
    if quoted := _SINGLE_QUOTED.match(code):
        code = '"' + re.sub(r'\\.|"', _requoted, quoted[1]) + '"'
    value = _JSON.raw_decode(_UNDEFINED.sub("null", code) if "undefined" in code else code)[0]
    return unquote(value) if is_quoted and isinstance(value, str) else value


def _requoted(piece: re.Match[str]) -> str:
    """A piece of a string in single quotes, as JSON writes it."""
    return {"\\'": "'", '"': '\\"'}.get(piece[0], piece[0])


def _from_table(table: list[Any]) -> Any:
    """Nuxt writes each value once, in a list, and refers to it by its place there."""
    built: dict[int, Any] = {}

    def value_at(place: Any) -> Any:
        if not (isinstance(place, int) and 0 <= place < len(table)):
            return None
        if place not in built:
            built[place] = None  # A value may refer to itself.
            built[place] = build(table[place])
        return built[place]

    def build(entry: Any) -> Any:
        if isinstance(entry, dict):
            return {key: value_at(place) for key, place in entry.items()}
        if not isinstance(entry, list):
            return entry
        if len(entry) == 2 and isinstance(entry[0], str):
            return value_at(entry[1]) if entry[0] in _NUXT_WRAPPERS else entry[1]
        return [value_at(place) for place in entry]

    return value_at(0)
