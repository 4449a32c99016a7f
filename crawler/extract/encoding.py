"""Bytes to text, as a browser reads them: by the WHATWG Encoding Standard."""

from typing import NamedTuple

from w3lib.encoding import html_to_unicode


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(body: bytes, content_type: str = "") -> Decoded:
    """Never fails: a byte that the encoding lacks becomes U+FFFD."""
    encoding, text = html_to_unicode(content_type, body)
    return Decoded(text, encoding)
