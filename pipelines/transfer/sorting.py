"""Sorts any number of rows in constant memory, in a temporary SQLite database."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import date, tzinfo
from typing import NamedTuple

from shardcrawl.pipelines.errors import ConfigError
from shardcrawl.pipelines.published import published_moment
from shardcrawl.pipelines.store import Row
from shardcrawl.pipelines.transfer.fields import known_field


class Order(NamedTuple):
    column: str
    descending: bool = False

    @classmethod
    def parse(cls, text: str) -> "Order":
        """From `title` or `published_at:desc`."""
        name, _, direction = text.strip().lower().partition(":")
        if direction not in ("", "asc", "desc") or name in ("extra", "urls"):
            raise ConfigError(f"Cannot sort by {text!r}. Write it like author or published_at:desc.")
        return cls(known_field(name, "--sort"), direction == "desc")


def in_order(pages: Iterable[Sequence[Row]], orders: Sequence[Order], zone: tzinfo) -> Iterator[list[Row]]:
    """Empty cells come last, and ties stay as they came. A day stands for its midnight in `zone`."""

    def key(row: Row, order: Order) -> object:
        value = getattr(row, order.column)
        if isinstance(value, date):
            return published_moment(value, zone).timestamp()
        return (value.casefold() or None) if isinstance(value, str) else value

    keys = [f"key{number}" for number in range(len(orders))]
    terms = [
        f"{name} {'DESC' if order.descending else 'ASC'} NULLS LAST"
        for name, order in zip(keys, orders, strict=True)
    ]
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute(f"CREATE TABLE rows (pickled, {', '.join(keys)})")
            for rows in pages:
                values = [(pickle.dumps(row), *(key(row, order) for order in orders)) for row in rows]
                database.executemany(f"INSERT INTO rows VALUES (?{', ?' * len(keys)})", values)
            cursor = database.execute(f"SELECT pickled FROM rows ORDER BY {', '.join(terms)}, rowid")
            while page := cursor.fetchmany(2000):
                yield [pickle.loads(pickled) for (pickled,) in page]
    except sqlite3.OperationalError as error:
        raise ConfigError(f"Cannot sort the rows: {error}. Set TMPDIR to a folder with more room.") from error
