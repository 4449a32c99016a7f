"""Parquet files, a row group at a time."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.extras import require
from shardcrawl.pipelines.transfer.sources.base import Batch, Cursor, ReadOptions, Source, file_digest


class ParquetSource(Source):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self.path, self.name, self.options = path, name, options
        self._arrow = require("pyarrow", "files")
        self._parquet = require("pyarrow.parquet", "files")

    def batches(self, cursor: Cursor | None = None) -> Generator[Batch, None, None]:
        digest = file_digest(self.path, cursor)
        try:
            with self._parquet.ParquetFile(
                self.path, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            ) as file:
                yield from self._read(file, digest, cursor["rows"] if cursor else 0)
        except (self._arrow.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            cause = " ".join(str(error).split())[:200]
            raise ConfigError(
                f"{self.name} is not a whole Parquet file ({cause!r}). Write it again."
            ) from error

    def _read(self, file: Any, digest: str, skip: int) -> Iterator[Batch]:
        names = tuple(file.schema_arrow.names)
        read = 0
        for group in range(file.num_row_groups):
            size = file.metadata.row_group(group).num_rows
            if read + size <= skip:
                read += size
                continue
            for chunk in file.iter_batches(self.options.batch_rows, [group], use_threads=False):
                first, read = max(read, skip) + 1, read + chunk.num_rows
                if first <= read:
                    columns = map(self._values, chunk.slice(chunk.num_rows - (read - first + 1)).columns)
                    rows = enumerate(zip(*columns, strict=True), first)
                    yield Batch(
                        "row",
                        [(number, names, cells) for number, cells in rows],
                        cursor={"digest": digest, "rows": read},
                        done=read / max(file.metadata.num_rows, read),
                    )

    def _values(self, column: Any) -> list[Any]:
        column = column.cast(self._in_microseconds(column.type), safe=False)
        values: list[Any] = column.to_pylist()
        is_map = self._arrow.types.is_map(column.type)
        return [value and dict(value) for value in values] if is_map else values

    def _in_microseconds(self, kind: Any) -> Any:
        """The type with every nanosecond time in it, however deep, made coarser. Python's times end at µs."""
        arrow, types = self._arrow, self._arrow.types

        def coarser(field: Any) -> Any:
            return field.with_type(self._in_microseconds(field.type))

        if types.is_struct(kind):
            return arrow.struct([coarser(field) for field in kind])
        if types.is_map(kind):
            return arrow.map_(coarser(kind.key_field), coarser(kind.item_field))
        if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
            return arrow.large_list(coarser(kind.value_field))
        if getattr(kind, "unit", "") != "ns":
            return kind
        if types.is_timestamp(kind):
            return arrow.timestamp("us", kind.tz)
        return arrow.duration("us") if types.is_duration(kind) else arrow.time64("us")
