"""CSV, TSV and their kin."""

import csv
import re
from collections.abc import Generator, Iterator
from itertools import islice

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.transfer.columns import HEADER_WITHIN, no_header
from shardcrawl.pipelines.transfer.formulas import unescape
from shardcrawl.pipelines.transfer.sources.base import Batch, Cursor, Rejected
from shardcrawl.pipelines.transfer.sources.text import (
    BATCH_CHARACTERS,
    LONGEST_ROW,
    UNDECODED,
    Lines,
    TextSource,
)

_DELIMITERS = (",", "\t", ";", "|", "，", "；", "\x01")
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # Excel's first line.
_MOST_LINES_A_ROW = 10_000


class DelimitedSource(TextSource):
    flags = ("encoding", "delimiter", "columns")
    untyped = True

    def batches(self, cursor: Cursor | None = None) -> Generator[Batch, None, None]:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
        with self.open_lines() as lines:
            head = list(islice(lines, HEADER_WITHIN))
            if not "".join(head).strip():
                return
            lines.rewind(0)
            delimiter, names = self._header(head, lines)
            if cursor:
                lines.seek(cursor)
            yield from self._rows(lines, delimiter, names)

    def _header(self, head: list[str], lines: Lines) -> tuple[str, tuple[str, ...]]:
        """Find the separator and the column names, and leave `lines` before the first row."""
        declared = _DECLARED.fullmatch(head[0])
        delimiter = self.options.delimiter or (declared[1] if declared else None)
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ConfigError(f"The separator is {delimiter!r}. Pass one character, as in --delimiter ';'.")
        tables = {
            mark: [_split(line[:100_000], mark) for line in head]
            for mark in ([delimiter] if delimiter else _DELIMITERS)
        }
        if names := self.options.columns:
            lines.rewind(1 if declared else 0)
            return max(tables, key=lambda mark: sum(len(row) == len(names) for row in tables[mark])), names
        naming = self.options.naming
        delimiter = max(tables, key=lambda mark: max(map(naming.header_score, tables[mark])))
        index = naming.find_header(tables[delimiter])
        if index is None:
            first = next(at for at, line in enumerate(head) if line.strip())
            widest = max((table[first] for table in tables.values()), key=len)
            raise no_header(self.name, widest)
        lines.rewind(index + 1)
        return delimiter, tuple(name.strip() for name in tables[delimiter][index])

    def _rows(self, lines: Lines, delimiter: str, names: tuple[str, ...]) -> Iterator[Batch]:
        width, most = len(names), self.options.batch_rows
        quoted = _QuotedRows(lines, delimiter, width)
        batch, count = Batch("line"), 0
        for line in lines:
            number = lines.number
            cells, text = quoted.read(line) if '"' in line else (line.rstrip("\r\n").split(delimiter), line)
            if cells is None:
                batch.rejected.append(Rejected(number, "a quotation mark is not closed", line))
            elif UNDECODED in text:
                batch.rejected.append(Rejected(number, self.undecoded, text))
            elif len(cells) > width and "".join(cells[width:]).strip():
                cause = (
                    f"it has {len(cells)} cells and the header has {width}; quote cells with {delimiter!r}"
                )
                batch.rejected.append(Rejected(number, cause, text))
            else:
                if len(cells) != width:
                    cells = (cells + [""] * width)[:width]
                if "'" in text:
                    cells = [unescape(cell) if "'" in cell else cell for cell in cells]
                batch.rows.append((number, names, cells))
            count += 1
            if count == most or lines.characters > BATCH_CHARACTERS:
                yield lines.finish(batch)
                batch, count = Batch("line"), 0
        yield lines.finish(batch)


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != " "), [])


class _QuotedRows:
    """Reads rows that hold quotation marks. A stray one never swallows the rows after it."""

    def __init__(self, lines: Lines, delimiter: str, width: int) -> None:
        self._lines, self._delimiter, self._width = lines, delimiter, width
        self._first: str | None = None
        self._used: list[str] = []
        self._strict = csv.reader(self, delimiter=delimiter, strict=True, skipinitialspace=delimiter != " ")

    def __iter__(self) -> "_QuotedRows":
        return self

    def __next__(self) -> str:
        if len(self._used) == _MOST_LINES_A_ROW:
            raise StopIteration
        self._used.append(self._first or next(self._lines))
        self._first = None
        return self._used[-1]

    def read(self, line: str) -> tuple[list[str] | None, str]:
        """The cells of the row that begins with `line`, or None; and the row's text."""
        number = self._lines.number
        self._first, self._used = line, []
        try:
            cells = next(self._strict)
        except csv.Error:
            pass
        else:
            if len(self._used) == 1:
                return cells, line
            if len(cells) <= self._width and not self._swallowed_rows():
                return cells, "".join(self._used)
        self._lines.rewind(number)
        return self._loosely(line.rstrip("\r\n")), line

    def _swallowed_rows(self) -> bool:
        """Two stray marks can pair up. Then each line is a whole row, with its own link."""
        return all(
            line.count(self._delimiter) == self._width - 1 and "://" in line and line.count('"') <= 1
            for line in self._used
        )

    def _loosely(self, line: str) -> list[str] | None:
        """Read a line from a writer that pads quoted cells, escapes with a backslash, or quotes nothing."""
        mark = re.escape(self._delimiter)
        padded = re.sub(rf'" +(?={mark}|$)', '"', line)
        for text, escape in ((padded, None), (line, "\\")):
            try:
                reader = csv.reader(
                    [text], delimiter=self._delimiter, escapechar=escape, strict=True, skipinitialspace=True
                )
                if len(cells := next(reader)) == self._width:
                    return cells
            except (csv.Error, ValueError):
                continue
        cells = line.split(self._delimiter)
        open_quote = any(cell.startswith('"') and cell.count('"') % 2 for cell in cells)
        # Tab-separated files often have no quoting at all. Elsewhere an open quote means a damaged row.
        return cells if len(cells) == self._width and (self._delimiter == "\t" or not open_quote) else None
