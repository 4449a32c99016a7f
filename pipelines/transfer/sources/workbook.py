"""Spreadsheets: XLSX, and XLS and ODS too. One sheet at a time is held in memory."""

import logging
from collections.abc import Generator, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.extras import require
from shardcrawl.pipelines.transfer.columns import HEADER_WITHIN, list_names, no_header
from shardcrawl.pipelines.transfer.formulas import unescape
from shardcrawl.pipelines.transfer.sources.base import Batch, Cursor, ReadOptions, Source, file_digest

logger = logging.getLogger(__name__)

_EXACT_INTEGERS = 2**53


class WorkbookSource(Source):
    flags = ("sheet", "columns")
    untyped = True

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self.path, self.name, self.options = path, name, options
        self._calamine = require("python_calamine", "files")

    def batches(self, cursor: Cursor | None = None) -> Generator[Batch, None, None]:
        digest = file_digest(self.path, cursor)
        after = (cursor["sheet"], cursor["rows"]) if cursor else (0, 0)
        try:
            with self.path.open("rb") as file, self._calamine.CalamineWorkbook.from_filelike(file) as book:
                yield from self._read(book, digest, after)
        except self._calamine.PasswordError:
            raise ConfigError(f"{self.name} has a password. Save a copy without one.") from None
        except BaseException as error:
            # A panic in the Rust reader has a class that cannot be imported.
            panic = type(error).__name__ == "PanicException"
            if not panic and not isinstance(error, self._calamine.CalamineError | OSError | OverflowError):
                raise
            raise ConfigError(
                f"Cannot read {self.name} as a spreadsheet ({str(error)[:200]!r}). Save it again, or as CSV."
            ) from error

    def _read(self, book: Any, digest: str, after: tuple[int, int]) -> Iterator[Batch]:
        sheets = self._sheets(book)
        headless: dict[str, list[Any]] = {}
        found = bool(after[1])
        for index, title in enumerate(sheets):
            if index < after[0]:
                continue
            sheet = book.get_sheet_by_name(title)
            rows = ((number, row) for number, row in enumerate(sheet.iter_rows(), 1) if any(row))
            head = list(islice(rows, HEADER_WITHIN))
            if not head:
                continue
            if not (names := self.options.columns):
                header = self.options.naming.find_header([row for _, row in head])
                if header is None:
                    headless[title] = head[0][1]
                    continue
                names = tuple(str(_plain(cell)).strip() for cell in head[header][1])
                del head[: header + 1]
            found = True
            unread = (row for row in chain(head, rows) if (index, row[0]) > after)
            while chunk := list(islice(unread, self.options.batch_rows)):
                width = max(len(names), len(chunk[0][1]))
                names += ("",) * (width - len(names))
                yield Batch(
                    f"sheet {title!r}, row" if len(sheets) > 1 else "row",
                    [
                        (number, names, [*map(_plain, row), *[""] * (width - len(row))])
                        for number, row in chunk
                    ],
                    cursor={"digest": digest, "sheet": index, "rows": chunk[-1][0]},
                    done=(index + chunk[-1][0] / (sheet.end[0] + 1)) / len(sheets),
                )
        if headless and not found:
            raise no_header(self.name, next(iter(headless.values())))
        if headless:
            logger.warning("Left out sheets with no title column: %s.", list_names(headless))

    def _sheets(self, book: Any) -> list[str]:
        if wanted := self.options.sheet:
            if found := [title for title in book.sheet_names if title.casefold() == wanted.casefold()]:
                return found
            raise ConfigError(f"{self.name} has no sheet {wanted!r}. It has: {list_names(book.sheet_names)}.")
        sheets = [
            sheet for sheet in book.sheets_metadata if sheet.typ == self._calamine.SheetTypeEnum.WorkSheet
        ]
        hidden = [sheet.name for sheet in sheets if sheet.visible != self._calamine.SheetVisibleEnum.Visible]
        if hidden:
            logger.warning("Left out hidden sheets: %s. Load one with --sheet.", list_names(hidden))
        return [sheet.name for sheet in sheets if sheet.name not in hidden]


def _plain(cell: Any) -> Any:
    """A spreadsheet keeps every number as a float, and the escapes of a CSV file that was saved as one."""
    if isinstance(cell, str):
        return unescape(cell) if "'" in cell else cell
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _EXACT_INTEGERS:
        return int(cell)
    return cell
