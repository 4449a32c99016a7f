"""The export formats. Each streams batches of rows that have a cell for each of `columns`."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import IO, Any

from shardcrawl.pipelines.extras import require
from shardcrawl.pipelines.moments import iso
from shardcrawl.pipelines.transfer.columns import EXPORT_FIELDS
from shardcrawl.pipelines.transfer.formulas import escape
from shardcrawl.pipelines.transfer.xlsx import write_xlsx

Batches = Iterable[Sequence[Sequence[Any]]]

_ROW_GROUP_BYTES = 16 << 20
# JSON allows these raw, but some readers end a line at them, and terminals obey the C1 controls.
_UNSAFE_IN_A_LINE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


_encode = json.JSONEncoder(ensure_ascii=False, default=iso).encode


def to_json(value: object) -> str:
    return _UNSAFE_IN_A_LINE.sub(lambda found: f"\\u{ord(found[0]):04x}", _encode(value))


# A published time may be only a day, which a column of timestamps could not say.
_TEXT_IN_PARQUET: dict[str, Callable[[Any], str]] = {"extra": to_json, "published_at": iso}


def write_jsonl(batches: Batches, output: IO[bytes], columns: Sequence[str] = EXPORT_FIELDS) -> None:
    for rows in batches:
        output.write("".join([to_json(dict(zip(columns, row, strict=True))) + "\n" for row in rows]).encode())


def write_csv(batches: Batches, output: IO[bytes], columns: Sequence[str] = EXPORT_FIELDS) -> None:
    output.write(",".join(columns).encode() + b"\r\n")
    for rows in batches:
        text = io.StringIO()
        csv.writer(text).writerows(map(_csv_cell, row) for row in rows)
        output.write(text.getvalue().encode())


def _csv_cell(cell: Any) -> object:
    if isinstance(cell, str):
        return escape(cell)
    if isinstance(cell, int):
        return int(cell)  # A boolean becomes 1 or 0.
    if isinstance(cell, date):
        return iso(cell)
    return escape(to_json(cell)) if cell else None


def write_csv_with_bom(batches: Batches, output: IO[bytes], columns: Sequence[str] = EXPORT_FIELDS) -> None:
    output.write(codecs.BOM_UTF8)
    write_csv(batches, output, columns)


def write_parquet(batches: Batches, output: IO[bytes], columns: Sequence[str] = EXPORT_FIELDS) -> None:
    arrow, parquet = require("pyarrow", "files"), require("pyarrow.parquet", "files")
    types = {
        **dict.fromkeys(("id", "post_id"), arrow.int64()),
        **dict.fromkeys(("splitmd5", "failures"), arrow.int32()),
        **dict.fromkeys(("crawled_at", "checked_at", "failed_at"), arrow.timestamp("us", "UTC")),
        "is_valid": arrow.bool_(),
        "urls": arrow.list_(arrow.string()),
    }
    schema = arrow.schema([(name, types.get(name, arrow.string())) for name in columns])
    # Arrow writes its footer even after a failure, which would make half an export look whole. So it
    # writes to a buffer, and the footer is passed on only at the true end.
    held = _Held()
    with parquet.ParquetWriter(held, schema, compression="zstd", write_page_checksum=True) as writer:
        group: list[Any] = []
        size = 0
        for rows in batches:
            cells = dict(zip(columns, zip(*rows, strict=True), strict=True))
            for name, to_text in _TEXT_IN_PARQUET.items():
                if name in cells:
                    cells[name] = tuple(to_text(cell) if cell else None for cell in cells[name])
            group.append(arrow.record_batch(list(cells.values()), schema=schema))
            size += group[-1].nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(arrow.Table.from_batches(group))
                output.write(held.take())
                group, size = [], 0
        if group:
            writer.write_table(arrow.Table.from_batches(group))
    output.write(held.take())


class _Held(io.RawIOBase):
    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._written = 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        self._written += len(self._parts[-1])
        return len(self._parts[-1])

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


WRITERS = {
    "jsonl": write_jsonl,
    "csv": write_csv,
    "csv-bom": write_csv_with_bom,
    "parquet": write_parquet,
    "xlsx": write_xlsx,
}
