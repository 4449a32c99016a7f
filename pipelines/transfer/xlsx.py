"""Writes a spreadsheet that is ready to read: real dates, links, a frozen header and filters."""

import json
import logging
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import IO, Any

from shardcrawl.pipelines.extras import require
from shardcrawl.pipelines.transfer.formulas import escape, unescape

logger = logging.getLogger(__name__)

# Excel's limits.
_ROWS_A_SHEET = 1_048_575
_CELL_LENGTH = 32_767
_LINKS_A_SHEET = 65_000
_LINK_LENGTH = 255

_WIDTHS = {"title": 60, "author": 22, "url": 50, "urls": 50, "host": 24, "cause": 30, "md5": 18, "extra": 30}


def write_xlsx(batches: Iterable[Sequence[Sequence[Any]]], output: IO[bytes], columns: Sequence[str]) -> None:
    """Rows that do not fit on a sheet go on to the next."""
    with tempfile.TemporaryDirectory(prefix="shardcrawl-") as folder:
        book = _Book(Path(folder), columns)
        for row in chain.from_iterable(batches):
            book.add(row)
        with book.finish().open("rb") as file:
            shutil.copyfileobj(file, output)


class _Book:
    def __init__(self, folder: Path, columns: Sequence[str]) -> None:
        self._path, self._columns = folder / "export.xlsx", columns
        options = {"constant_memory": True, "tmpdir": str(folder), "use_zip64": True}
        self._book = require("xlsxwriter", "files").Workbook(str(self._path), options)
        self._formats: dict[str, Any] = {}
        self._clipped = 0
        self._begin_sheet()

    def add(self, cells: Sequence[Any]) -> None:
        if self._row == _ROWS_A_SHEET:
            self._end_sheet()
            self._begin_sheet()
        self._row += 1
        for column, cell in enumerate(cells):
            if cell not in (None, "", {}, []):
                self._write(column, cell)

    def finish(self) -> Path:
        self._end_sheet()
        self._book.close()
        if self._clipped:
            logger.warning(
                "%d cells were too long for a spreadsheet, and are cut. CSV keeps all.", self._clipped
            )
        return self._path

    def _begin_sheet(self) -> None:
        number = len(self._book.worksheets()) + 1
        self._sheet = self._book.add_worksheet(f"Posts {number}" if number > 1 else "Posts")
        self._row = 0
        for column, name in enumerate(self._columns):
            self._sheet.set_column(column, column, 24 if name.endswith("_at") else _WIDTHS.get(name, 11))
        self._sheet.write_row(0, 0, self._columns, self._book.add_format({"bold": True}))
        self._sheet.freeze_panes(1, 0)

    def _end_sheet(self) -> None:
        self._sheet.autofilter(0, 0, self._row, len(self._columns) - 1)

    def _write(self, column: int, cell: Any) -> None:
        sheet, row = self._sheet, self._row
        if isinstance(cell, datetime):
            # A spreadsheet's time has no zone, so the cell's format shows the offset.
            offset = f"{cell:%z}".replace("+0000", "UTC")
            shown = self._format(f'yyyy-mm-dd hh:mm "{offset}"')
            sheet.write_datetime(row, column, cell.replace(tzinfo=None), shown)
        elif isinstance(cell, date):
            sheet.write_datetime(row, column, cell, self._format("yyyy-mm-dd"))
        elif isinstance(cell, int):
            sheet.write_number(row, column, int(cell))
        elif self._columns[column] == "url" and self._can_link(cell):
            sheet.write_url(row, column, cell, string=self._text(cell))
        else:
            sheet.write_string(row, column, self._text(cell))  # A string cell never runs as a formula.

    def _can_link(self, url: str) -> bool:
        is_web = url.startswith(("http://", "https://")) and url.isascii() and url.isprintable()
        return is_web and len(url) <= _LINK_LENGTH and self._row <= _LINKS_A_SHEET

    def _text(self, cell: Any) -> str:
        if isinstance(cell, list):
            cell = "\n".join(cell)
        elif isinstance(cell, dict):
            cell = json.dumps(cell, ensure_ascii=False)
        # `load` takes the escapes of CSV off a spreadsheet too, so text that looks escaped gets one more.
        text: str = cell if unescape(cell) == cell else escape(cell)
        self._clipped += len(text) > _CELL_LENGTH
        return text[:_CELL_LENGTH]

    def _format(self, pattern: str) -> Any:
        if pattern not in self._formats:
            self._formats[pattern] = self._book.add_format({"num_format": pattern, "align": "left"})
        return self._formats[pattern]
