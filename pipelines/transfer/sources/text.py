"""The lines of a text file, decoded, counted, and resumable."""

import codecs
import gzip
import hashlib
import io
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from shardcrawl.pipelines.decoding import encoding_of
from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.transfer.sources.base import (
    Batch,
    Cursor,
    ReadOptions,
    Source,
    StaleCursor,
    named_encoding,
)

logger = logging.getLogger(__name__)

GZIP_MAGIC = b"\x1f\x8b"
LONGEST_ROW = 64 << 20  # Characters.
BATCH_CHARACTERS = 8 << 20
UNDECODED = "\udcff"  # Stands for bytes that the encoding cannot read. No valid text holds it.
_BLOCK = 1 << 18
_LEAST_CONFIDENCE = 0.02  # Greek or Russian taken for Windows-1252 scores less, and one French row more.

codecs.register_error("shardcrawl.mark", lambda error: (UNDECODED, cast(UnicodeError, error).end))  # type: ignore[attr-defined]


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file's content, unpacked if it is gzipped, and the file itself."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        packed = file.peek(2).startswith(GZIP_MAGIC)
        yield cast(IO[bytes], stack.enter_context(gzip.open(file))) if packed else file, file


class Lines:
    """Lines with their ends. Those taken since the last `cursor` can be put back."""

    def __init__(self, text: IO[str], file: IO[bytes], size: int, name: str) -> None:
        self._text, self._file, self._size, self._name = text, file, size, name
        self._buffer: list[str] = []
        self._taken = 0  # Lines of the buffer that were handed out.
        self._before = 0  # Lines before the buffer. They are in the digest.
        self._digest = hashlib.sha256()
        self.characters = 0  # Read since the last cursor, roughly.

    @property
    def number(self) -> int:
        """Of the last line taken, from 1."""
        return self._before + self._taken

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        if self._taken == len(self._buffer) and not self._fill():
            raise StopIteration
        self._taken += 1
        return self._buffer[self._taken - 1]

    def rewind(self, number: int) -> None:
        """Make the line after `number` the next one."""
        self._taken = number - self._before

    def cursor(self) -> Cursor:
        # Line ends are left out: a last line gets its end only when more rows are appended.
        taken = "".join(self._buffer[: self._taken]).encode("utf-8", "surrogatepass")
        self._digest.update(taken.translate(None, b"\r\n"))
        del self._buffer[: self._taken]
        self._before, self._taken, self.characters = self.number, 0, 0
        return {"lines": self._before, "digest": self._digest.hexdigest()}

    def seek(self, cursor: Cursor) -> None:
        while self._before + len(self._buffer) < cursor["lines"]:
            self._taken = len(self._buffer)
            self.cursor()
            if not self._fill():
                raise StaleCursor
        self.rewind(cursor["lines"])
        if self.cursor()["digest"] != cursor["digest"]:
            raise StaleCursor

    def finish(self, batch: Batch) -> Batch:
        batch.cursor, batch.done = self.cursor(), self._file.tell() / (self._size or 1)
        return batch

    def _fill(self) -> bool:
        block = self._text.read(_BLOCK)
        rest = self._text.readline(LONGEST_ROW)
        if len(rest) == LONGEST_ROW:
            raise ConfigError(
                f"{self._name} has a line of over {LONGEST_ROW >> 20} million characters after line "
                f"{self.number}. Write one row a line."
            )
        block += rest
        if not self._before and not self._buffer:
            block = block.lstrip("\ufeff")
        self._buffer += io.StringIO(block, newline="").readlines()
        self.characters += len(block)
        return bool(block)


class TextSource(Source):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self.path, self.name, self.options = path, name, options

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding:
            return named_encoding(self.options.encoding)
        with open_bytes(self.path) as (content, _):
            guess, confidence = encoding_of(content)
        if confidence < _LEAST_CONFIDENCE:  # A misread title is a wrong key, so it is better to ask.
            raise ConfigError(
                f"{self.name} is not UTF-8, and its encoding is not plain to see. "
                "Name it, as in --encoding gbk, big5, cp1251 or cp1252."
            )
        encoding = named_encoding(guess)
        if not encoding.startswith("utf"):
            logger.warning("Reading %s as %s. If that is wrong, pass --encoding.", self.name, encoding)
        return encoding

    @property
    def undecoded(self) -> str:
        return f"it has bytes that are not {self.encoding}; mend them, or pass --encoding"

    @contextmanager
    def open_text(self) -> Iterator[tuple[IO[str], IO[bytes]]]:
        with open_bytes(self.path) as (content, file):
            yield io.TextIOWrapper(content, self.encoding, "shardcrawl.mark", newline=""), file

    @contextmanager
    def open_lines(self) -> Iterator[Lines]:
        with self.open_text() as (text, file):
            yield Lines(text, file, self.path.stat().st_size, self.name)
