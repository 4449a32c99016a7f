"""The one spelling of a title, an author and a URL. Cleaning twice changes nothing.

Keys are made from cleaned text, so a change to these rules is a change of the store's format.
"""

import html.entities
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping

TITLE_LENGTH = 1000
AUTHOR_SEPARATOR = "; "

# Control characters that are not white space, the zero-width space, and the byte order mark.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\ufeff]")
_CONTROL = re.compile("[\x00-\x1f\x7f]")
_ENTITY_START = re.compile(r"&(#[0-9]+|#[xX][0-9a-fA-F]+|[A-Za-z0-9]+)$")
_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """`text` as UTF-8 can hold it: surrogate pairs are joined, and a lone half becomes U+FFFD."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def clean_text(text: str) -> str:
    """NFC, no control characters, single spaces between words. Entities are left as they are."""
    if not text.isprintable():
        text = encodable(_INVISIBLE.sub("", text))
    return " ".join(unicodedata.normalize("NFC", text).split())


def clean_title(value: object) -> str:
    """The cleaned title, clipped to `TITLE_LENGTH` characters. The parts of a list are joined by spaces."""
    text = value if type(value) is str else " ".join(_texts(value))
    return clean_text(text)[:TITLE_LENGTH].rstrip()


def clean_author(value: object) -> str:
    """The cleaned name, or the distinct names of a list joined by `AUTHOR_SEPARATOR`. None gives ''."""
    if type(value) is str:
        return clean_text(value)
    return AUTHOR_SEPARATOR.join(dict.fromkeys(filter(None, map(clean_text, _texts(value)))))


def split_authors(author: str) -> list[str]:
    """The names in a cleaned author field. The `;` that ends an entity, as in `&amp; `, parts none."""
    names: list[str] = []
    for part in filter(None, author.split(AUTHOR_SEPARATOR)):
        if names and _ends_in_entity(names[-1]):
            names[-1] += AUTHOR_SEPARATOR + part
        else:
            names.append(part)
    return names


def _ends_in_entity(text: str) -> bool:
    start = _ENTITY_START.search(text[-40:])
    return start is not None and (start[1].startswith("#") or f"{start[1]};" in html.entities.html5)


def clean_url(value: object) -> str:
    """The URL, or the first of a list, trimmed and with control characters escaped. Never clipped."""
    url = (value if type(value) is str else next(filter(str.strip, _texts(value)), "")).strip()
    if url.isprintable():
        return url
    return encodable(_CONTROL.sub(lambda match: f"%{ord(match[0]):02X}", url))


def _texts(value: object) -> Iterator[str]:
    """The texts in a field, however a spider or an item loader wrapped them."""
    if isinstance(value, bytes | bytearray):
        yield value.decode(errors="replace")
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _texts(part)
    elif isinstance(value, set | frozenset):  # Their own order differs from one process to the next.
        yield from sorted(_texts(list(value)))
    elif isinstance(value, Mapping) and "name" in value:  # A person, as JSON APIs give one.
        yield from _texts(value["name"])
    elif value is not None and not (isinstance(value, float) and math.isnan(value)):  # A data frame's blank.
        yield str(value)
