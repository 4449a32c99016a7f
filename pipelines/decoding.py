"""Turns the bytes of a user's file into text. Web pages are read by the browsers' rules, in `extract`."""

import io
from typing import IO

import chardet

# With the rarer encodings left out, a few Chinese or accented characters are enough to tell the rest apart.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "gb18030", "big5hkscs", "cp949", "cp932", "cp1252",
)  # fmt: skip
_BLOCK = 1 << 18


def decode(data: bytes) -> str:
    """The text of a whole file, without its byte order mark."""
    encoding, _ = encoding_of(io.BytesIO(data))
    return data.decode(encoding, "replace")


def encoding_of(file: IO[bytes]) -> tuple[str, float]:
    """The likeliest encoding of a file of any size, and how sure that is, from 0 to 1."""
    found = chardet.detect(_sample(file), include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8", found["confidence"]


def _sample(file: IO[bytes]) -> bytes:
    """The first lines that are not ASCII, however far into the file they stand."""
    lines: list[bytes] = []
    while len(lines) < 1000 and (block := file.read(_BLOCK) + file.readline(_BLOCK)):
        if b"\0" in block[:64]:  # UTF-16 has no lines until it is decoded.
            return block
        if not block.isascii():
            lines += [line for line in block.splitlines(keepends=True) if not line.isascii()]
    # A few damaged lines of a UTF-8 file must not change how all the sound ones are read.
    sound_lines = [line for line in lines if line.decode(errors="ignore").encode() == line]
    return b"".join(sound_lines if 2 * len(sound_lines) >= len(lines) else lines)
