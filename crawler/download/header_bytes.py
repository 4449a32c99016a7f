"""Carries header bytes that are not UTF-8, such as a cookie in GBK, through libraries that take only text.

Each such byte travels as a character of Unicode's private use area, and is put back before it is sent.
"""

import asyncio
import re
from collections.abc import Iterable
from typing import Any

_FIRST = 0xF700
_ESCAPES = {0xDC00 + byte: _FIRST + byte for byte in range(0x80, 0x100)}
_ESCAPED = re.compile(rb"\xef[\x9e\x9f][\x80-\xbf]")  # U+F780 to U+F7FF, in UTF-8.


def escape(value: bytes) -> str:
    if value.isascii():
        return value.decode()
    return value.decode(errors="surrogateescape").translate(_ESCAPES)


def unescape(data: bytes) -> bytes:
    return _ESCAPED.sub(lambda match: bytes([ord(match[0].decode()) - _FIRST]), data)


class UnescapingTransport:
    """Stands in for a connection's transport during one write: the one that begins with a request's head."""

    def __init__(self, protocol: Any) -> None:
        self._protocol = protocol
        self._transport: asyncio.Transport = protocol.transport

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        self._protocol.transport = self._transport
        head, gap, body = data.partition(b"\r\n\r\n")
        self._transport.write(unescape(head) + gap + body)

    def writelines(self, chunks: Iterable[bytes]) -> None:
        self.write(b"".join(chunks))
