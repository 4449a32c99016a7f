"""The columns of an export, and the cells that a row gives for them."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.store import Row, Store
from shardcrawl.pipelines.transfer.columns import EXPORT_FIELDS

CHECK_FIELDS = ("failures", "failed_at", "cause")
ALL_FIELDS = (*EXPORT_FIELDS, "host", "state", "variant", *CHECK_FIELDS)


def known_field(name: str, option: str) -> str:
    field = name.strip().lower()
    if field not in ALL_FIELDS:
        raise ConfigError(f"{option} names no column {name!r}. Choose from: {', '.join(ALL_FIELDS)}.")
    return field


def cells_of(
    store: Store, rows: Sequence[Row], columns: Sequence[str], zone: tzinfo = UTC
) -> list[list[Any]]:
    """A list of cells for each row, with its times in `zone`."""
    urls = store.urls({row.post_id for row in rows}, rows) if "urls" in columns else {}
    table = [
        [urls.get(row.post_id, []) if name == "urls" else getattr(row, name) for name in columns]
        for row in rows
    ]
    if zone is UTC:
        return table
    return [[cell.astimezone(zone) if isinstance(cell, datetime) else cell for cell in row] for row in table]
