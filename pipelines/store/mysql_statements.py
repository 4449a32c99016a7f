"""Statements with their values written in, as MySQL's text protocol needs them.

PyMySQL's own escaping maps every character of a string through a table, which is slow for Chinese. In a
utf8mb4 session without NO_BACKSLASH_ESCAPES, which ours always is, only `\\` and `'` are special.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from pymysql.converters import escape_item

from shardcrawl.pipelines.store.database import Values

_INSERT = re.compile(r"(\s*(?:INSERT|REPLACE)\b[^?]*?\bVALUES\s*)\([?,\s]+\)([^?]*)", re.IGNORECASE)


def literal(value: object) -> str:
    if type(value) is int:
        return str(value)
    if isinstance(value, str):
        return "'" + value.replace("\\", "\\\\").replace("'", "''") + "'"
    if value is None:
        return "NULL"
    if isinstance(value, bytes | bytearray):
        return f"X'{value.hex()}'"
    return str(escape_item(value, "utf8mb4"))


@lru_cache(maxsize=256)
def _template(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")


def bind(sql: str, values: Values) -> bytes:
    return (_template(sql) % tuple(map(literal, values)) if values else sql).encode()


@lru_cache(maxsize=256)
def _split_insert(sql: str) -> tuple[bytes, bytes] | None:
    match = _INSERT.fullmatch(sql)
    return (match[1].encode(), match[2].encode()) if match else None


def bind_many(sql: str, rows: Iterable[Values], size: int) -> Iterable[bytes]:
    """A statement for each row. The rows of a plain INSERT share statements of about `size` bytes."""
    parts = _split_insert(sql)
    if parts is None:
        return (bind(sql, row) for row in rows)
    head, tail = parts
    lists = _value_lists(rows)
    whole = ",".join(lists).encode()
    if len(whole) <= size:
        return [head + whole + tail] if lists else []
    return (head + b",".join(run) + tail for run in runs(map(str.encode, lists), size))


def _value_lists(rows: Iterable[Values]) -> list[str]:
    """`(a,b,c)` for each row. Most columns need no escaping at all, and one look at a column shows that."""
    places, columns = [], []
    for column in zip(*rows, strict=True):
        kinds = set(map(type, column))
        plain_text = kinds == {str} and "'" not in (text := "".join(column)) and "\\" not in text
        places.append("'%s'" if plain_text else "%s")
        columns.append(column if plain_text or kinds == {int} else tuple(map(literal, column)))
    return list(map(f"({','.join(places)})".__mod__, zip(*columns, strict=True)))


def runs(parts: Iterable[bytes], size: int, count: int = 2**31) -> Iterator[list[bytes]]:
    """`parts` in groups of at most `count` that, with separators, fit `size`. A larger part stands alone."""
    run: list[bytes] = []
    used = 0
    for part in parts:
        if run and (used + len(part) > size or len(run) >= count):
            yield run
            run, used = [], 0
        run.append(part)
        used += len(part) + 1
    if run:
        yield run
