"""JSON objects: one a line, or spread over lines, or in one array as `scrapy crawl -o items.json` writes."""

import json
import re
from collections.abc import Generator, Iterator
from typing import IO, Any

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.transfer.sources.base import Batch, Cursor, Rejected, file_digest
from shardcrawl.pipelines.transfer.sources.text import BATCH_CHARACTERS, LONGEST_ROW, UNDECODED, TextSource

# Not strict: a raw tab in a string is harmless. NaN is no JSON, and stands for a missing value.
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_BETWEEN = re.compile(r"[\s,\[\]\ufeff\x1e\x1a]*")
_SPREAD = re.compile(r"[\s\ufeff]*(?:\[\s*[{\]]|\{[ \t]*[\r\n])")
_BLOCK = 1 << 20


class JsonSource(TextSource):
    flags = ("encoding",)

    def batches(self, cursor: Cursor | None = None) -> Generator[Batch, None, None]:
        with self.open_text() as (text, _):
            spread = _SPREAD.match(text.read(4096))
        yield from self._from_stream(cursor) if spread else self._from_lines(cursor)

    def _from_lines(self, cursor: Cursor | None) -> Iterator[Batch]:
        with self.open_lines() as lines:
            if cursor:
                lines.seek(cursor)
            batch, count = Batch("line"), 0
            for line in lines:
                if UNDECODED in line:
                    batch.rejected.append(Rejected(lines.number, self.undecoded, line))
                else:
                    _add_line(batch, lines.number, line)
                count += 1
                if count == self.options.batch_rows or lines.characters > BATCH_CHARACTERS:
                    yield lines.finish(batch)
                    batch, count = Batch("line"), 0
            yield lines.finish(batch)

    def _from_stream(self, cursor: Cursor | None) -> Iterator[Batch]:
        digest, size = file_digest(self.path, cursor), self.path.stat().st_size
        skip, count = cursor["rows"] if cursor else 0, 0
        batch = Batch("line")
        with self.open_text() as (text, file):
            for count, (number, value, content) in enumerate(self._values(text), 1):
                if count <= skip:
                    continue
                if UNDECODED in content:
                    batch.rejected.append(Rejected(number, self.undecoded, content))
                else:
                    _add(batch, number, value)
                if len(batch) == self.options.batch_rows:
                    batch.cursor, batch.done = {"digest": digest, "rows": count}, file.tell() / size
                    yield batch
                    batch = Batch("line")
        batch.cursor, batch.done = {"digest": digest, "rows": count}, 1.0
        yield batch

    def _values(self, text: IO[str]) -> Iterator[tuple[int, Any, str]]:
        """Each value with its line and its text."""
        buffer, at, number = "", 0, 1
        while True:
            start = _skip(buffer, at)
            try:
                value, end = _DECODER.raw_decode(buffer, start)
            except (ValueError, RecursionError) as error:
                more = text.read(max(_BLOCK, len(buffer) - at)) if len(buffer) - at < LONGEST_ROW else ""
                if more:
                    buffer, at = buffer[at:] + more, 0
                    continue
                if start == len(buffer):
                    return
                number += buffer.count("\n", at, getattr(error, "pos", start))
                raise ConfigError(f"{self.name}, line {number}: {_fault(error)}. Mend it.") from None
            yield number + buffer.count("\n", at, start), value, buffer[start:end]
            number += buffer.count("\n", at, end)
            at = end


def _skip(text: str, at: int) -> int:
    between = _BETWEEN.match(text, at)
    return between.end() if between else at


def _fault(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    return "its JSON is nested too deeply, or holds too long a number"


def _add_line(batch: Batch, number: int, line: str) -> None:
    """Take every object on the line: files joined by `cat` can put two on one."""
    at = 0 if line[0] == "{" else len(line) - len(line.lstrip(" \t\r\n\ufeff\x1e\x1a"))
    try:
        while at < len(line):
            value, end = _DECODER.raw_decode(line, at)
            _add(batch, number, value)
            at = len(line) if line[end:] == "\n" else _skip(line, end)
    except (ValueError, RecursionError) as error:
        batch.rejected.append(Rejected(number, _fault(error), line))


def _add(batch: Batch, number: int, value: Any) -> None:
    if isinstance(value, dict):
        batch.rows.append((number, tuple(value), list(value.values())))
    else:
        batch.rejected.append(Rejected(number, "it is not a JSON object", value))
