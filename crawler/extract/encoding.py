"""Bytes to text: as a browser reads them, by the WHATWG Encoding Standard, unless they prove the label wrong.

Many servers give one label to every page, and a page that is saved as UTF-8 keeps its old meta tag.
"""

import re
from itertools import islice
from typing import NamedTuple

from frostwork import encoding as whatwg
from w3lib.encoding import html_to_unicode

SAMPLE_RUNS = 40
MAX_BROKEN_SHARE = 0.2  # Of the characters beyond ASCII. With more, an encoding is plainly wrong.
FEW_BYTES = 24  # Beyond ASCII. A guess from so few is worth little.

_SERVER_DEFAULT = "windows-1252"
_EAST_ASIAN = ("GBK", "gb18030", "Big5", "Shift_JIS", "EUC-JP", "EUC-KR")
_HEADER_LABEL = re.compile(r"""charset\s{0,9}=[\s"']{0,9}([\w:.-]{1,40})""", re.IGNORECASE | re.ASCII)
_RUN = re.compile(rb"[A-Za-z]?[\x80-\xff][^<>\n]{0,200}")
_GB2312_TEXT = re.compile(rb"(?:[\x00-\x7f]|(?:[\xa1-\xa3\xb0-\xf7][\xa1-\xfe])++)*+")
_ACCENTED_WORD = re.compile(r"[A-Za-z][^\x00-\x7f]|[^\x00-\x7f][A-Za-z]")


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(body: bytes, content_type: str = "") -> Decoded:
    """Never fails: a byte that the encoding lacks becomes U+FFFD."""
    if whatwg.bom_encoding(body) is None:
        if b"\0" in body[:4] and body[:16].count(0) > 6:  # UTF-16 with no byte order mark.
            content_type = "text/html; charset=utf-16" + ("be" if body[0] == 0 else "le")
        elif (text := _as_utf8(body, content_type)) is not None:
            return Decoded(text, "utf-8")
        elif not body.isascii():
            content_type = f"text/html; charset={_likeliest(body, _labels(body, content_type))}"
    encoding, text = html_to_unicode(content_type, body)
    return Decoded(text, encoding)


def _as_utf8(body: bytes, content_type: str) -> str | None:
    try:
        text = body.decode()
    except UnicodeDecodeError:
        return None
    if text.isascii():
        return None if "\x1b$" in text else text  # ISO-2022-JP is written in ASCII.
    # A few characters of GBK may be valid UTF-8 by chance, but then they come out as stray letters.
    is_doubtful = len(body) - len(text) < 12 and set(_labels(body, content_type)) & set(_EAST_ASIAN)
    return None if is_doubtful and max(text) < "\u0800" and not _ACCENTED_WORD.search(text) else text


def _labels(body: bytes, content_type: str) -> list[str]:
    """The header's, then the page's own."""
    header = _HEADER_LABEL.search(content_type)
    labels = (whatwg.resolve_label(header[1]) if header else None, whatwg.declared_encoding(body))
    return [label for label in labels if label]


def _likeliest(body: bytes, labels: list[str]) -> str:
    sample = b"\n".join(match[0] for match in islice(_RUN.finditer(body), SAMPLE_RUNS)) + b"\n"
    fitting = [label for label in labels if _fits(sample, label)]
    guess = whatwg.autodetect_encoding(sample)
    is_short = len(sample) - len(sample.decode("ascii", "ignore")) < FEW_BYTES
    if guess in fitting and guess != "UTF-8":
        return guess
    if not is_short and guess in _EAST_ASIAN and "UTF-8" not in fitting:
        return guess
    for label in fitting:
        if label != _SERVER_DEFAULT:
            return label
    # A summary that is cut in the middle of a character does not make a page any less UTF-8.
    if not is_short and _fits(sample, "UTF-8"):
        return "UTF-8"
    if is_short and _GB2312_TEXT.fullmatch(sample):
        return "GBK"
    return fitting[0] if fitting and _ACCENTED_WORD.search(sample.decode("latin-1")) else guess


def _fits(sample: bytes, encoding: str) -> bool:
    text = whatwg.decode(sample, encoding)
    return text.count("\ufffd") <= MAX_BROKEN_SHARE * (len(text) - len(text.encode("ascii", "ignore")))
