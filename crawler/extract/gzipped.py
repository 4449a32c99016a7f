"""Unpacks a gzip file within a limit."""

import zlib
from collections.abc import Iterator

_STEP_BYTES = 64 * 1024
_KEPT_OF_TOO_LARGE = 4 * 1024 * 1024


def unpack(body: bytes, most: int) -> tuple[bytes, bool]:
    """As much as is sound, and whether it is all within `most` bytes.

    The size is found first, with nothing kept. Of a file that is too large only the start is given, since a
    cut sitemap still names its first pages.
    """
    size = 0
    for piece in _pieces(body):
        size += len(piece)
        if size > most:
            return _start_of(body, min(most, _KEPT_OF_TOO_LARGE)), False
    return b"".join(_pieces(body)), True


def _start_of(body: bytes, size: int) -> bytes:
    start = bytearray()
    for piece in _pieces(body):
        start += piece
        if len(start) >= size:
            break
    return bytes(start[:size])


def _pieces(body: bytes) -> Iterator[bytes]:
    """Of each member in turn, up to the first damage."""
    stream = zlib.decompressobj(wbits=31)
    for start in range(0, len(body), 4096):
        packed = body[start : start + 4096]
        while packed:
            try:
                yield stream.decompress(packed, _STEP_BYTES)
            except zlib.error:
                return
            if stream.eof:
                packed, stream = stream.unused_data, zlib.decompressobj(wbits=31)
            else:
                packed = stream.unconsumed_tail
