"""Turns the bytes of a user's file into text. Web pages are read by the browsers' rules, in `extract`."""

import chardet

# With the rarer encodings left out, a few Chinese or accented characters are enough to tell the rest apart.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "gb18030", "big5hkscs", "cp949", "cp932", "cp1252",
)  # fmt: skip


def encoding_of(data: bytes) -> tuple[str, float]:
    """The likeliest encoding, and how sure that is, from 0 to 1."""
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8", found["confidence"]


def decode(data: bytes) -> str:
    """The text of a whole file, without its byte order mark."""
    return data.decode(encoding_of(data)[0], "replace")
