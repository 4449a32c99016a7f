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
        types = self._arrow.types
        if types.is_timestamp(column.type) and column.type.unit == "ns":  # Python's times end at µs.
            column = column.cast(self._arrow.timestamp("us", column.type.tz), safe=False)
        values: list[Any] = column.to_pylist()
        return [value and dict(value) for value in values] if types.is_map(column.type) else values
