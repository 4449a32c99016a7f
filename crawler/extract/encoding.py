"""Bytes to text, as a browser reads them: by the WHATWG Encoding Standard."""

from typing import NamedTuple

from frostwork.encoding import autodetect_encoding
from w3lib.encoding import html_to_unicode

MAX_BROKEN_SHARE = 0.05  # Of the characters beyond ASCII. With more, the label is plainly wrong.


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(body: bytes, content_type: str = "") -> Decoded:
    """Never fails: a byte that the encoding lacks becomes U+FFFD."""
    encoding, text = html_to_unicode(content_type, body)
    if _is_mislabelled(body, text, encoding):
        encoding, text = html_to_unicode(f"text/html; charset={autodetect_encoding(body)}", body)
    return Decoded(text, encoding)


def _is_mislabelled(body: bytes, text: str, encoding: str) -> bool:
    """Some servers give one label to every page, and a page saved as UTF-8 keeps its old meta tag."""
    if encoding != "utf-8":
        as_utf8 = body.decode(errors="replace")
        if "\ufffd" not in as_utf8 and len(body) - len(as_utf8) >= 8:  # A few bytes may be UTF-8 by chance.
            return True
    broken = text.count("\ufffd") if "\ufffd" in text else 0
    return broken > 2 and broken > MAX_BROKEN_SHARE * (len(text) - len(text.encode("ascii", "ignore")))
