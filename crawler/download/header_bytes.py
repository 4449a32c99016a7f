"""Carries header bytes that are not UTF-8, such as a cookie in GBK, through libraries that take only text.

Each such byte travels as a character of Unicode's private use area, and is put back before it is sent.
"""

import re

_FIRST = 0xF700
_ESCAPES = {0xDC00 + byte: _FIRST + byte for byte in range(0x80, 0x100)}
_ESCAPED = re.compile(rb"\xef[\x9e\x9f][\x80-\xbf]")  # U+F780 to U+F7FF, in UTF-8.


def escape(value: bytes) -> str:
    if value.isascii():
        return value.decode()
    return value.decode(errors="surrogateescape").translate(_ESCAPES)


def unescape(data: bytes) -> bytes:
    return _ESCAPED.sub(lambda match: bytes([ord(match[0].decode()) - _FIRST]), data)
