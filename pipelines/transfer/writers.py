"""The export formats. Each streams batches of rows that have the cells of `EXPORT_FIELDS`."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

from shardcrawl.pipelines.extras import require
from shardcrawl.pipelines.moments import iso
from shardcrawl.pipelines.transfer.columns import EXPORT_FIELDS
from shardcrawl.pipelines.transfer.formulas import escape

Batches = Iterable[Sequence[Sequence[Any]]]

_ROW_GROUP_BYTES = 16 << 20
_EXTRA = EXPORT_FIELDS.index("extra")
# JSON allows these raw, but some readers end a line at them, and terminals obey the C1 controls.
_UNSAFE_IN_A_LINE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")


_encode = json.JSONEncoder(ensure_ascii=False, default=iso).encode


def to_json(value: object) -> str:
    return _UNSAFE_IN_A_LINE.sub(lambda found: f"\\u{ord(found[0]):04x}", _encode(value))


def write_jsonl(batches: Batches, output: IO[bytes]) -> None:
    for rows in batches:
        output.write(
            "".join([to_json(dict(zip(EXPORT_FIELDS, row, strict=True))) + "\n" for row in rows]).encode()
        )


def write_csv(batches: Batches, output: IO[bytes]) -> None:
    output.write(",".join(EXPORT_FIELDS).encode() + b"\r\n")
    for rows in batches:
        text = io.StringIO()
        csv.writer(text).writerows(
            (
                id_,
                escape(title),
                escape(author),
                escape(url),
                crawled_at and iso(crawled_at),
                None if is_valid is None else int(is_valid),
                checked_at and iso(checked_at),
                splitmd5,
                md5,
                escape(to_json(extra)) if extra else None,
            )
            for id_, title, author, url, crawled_at, is_valid, checked_at, splitmd5, md5, extra in rows
        )
        output.write(text.getvalue().encode())


def write_csv_with_bom(batches: Batches, output: IO[bytes]) -> None:
    output.write(codecs.BOM_UTF8)
    write_csv(batches, output)


def write_parquet(batches: Batches, output: IO[bytes]) -> None:
    arrow, parquet = require("pyarrow", "files"), require("pyarrow.parquet", "files")
    time = arrow.timestamp("us", "UTC")
    types = {
        "id": arrow.int64(),
        "crawled_at": time,
        "is_valid": arrow.bool_(),
        "checked_at": time,
        "splitmd5": arrow.int32(),
    }
    schema = arrow.schema([(name, types.get(name, arrow.string())) for name in EXPORT_FIELDS])
    # Arrow writes its footer even after a failure, which would make half an export look whole. So it
    # writes to a buffer, and the footer is passed on only at the true end.
    held = _Held()
    with parquet.ParquetWriter(held, schema, compression="zstd", write_page_checksum=True) as writer:
        group: list[Any] = []
        size = 0
        for rows in batches:
            columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
            columns[_EXTRA] = [to_json(extra) if extra else None for extra in columns[_EXTRA]]
            group.append(arrow.record_batch(columns, schema=schema))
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


WRITERS: dict[str, Callable[[Batches, IO[bytes]], None]] = {
    "jsonl": write_jsonl,
    "csv": write_csv,
    "csv-bom": write_csv_with_bom,
    "parquet": write_parquet,
}
