"""Notes. One that has expired reads as absent, and the sweep frees it."""

from collections.abc import Sequence

from shardcrawl.crawler.frontier.rules import to_bytes, to_text
from shardcrawl.crawler.frontier.sqlite.transaction import Transaction

_LIVE = "name = ? AND (expires_at IS NULL OR expires_at > ?)"


def read(tx: Transaction, name: str) -> str | None:
    text = tx.value(f"SELECT text FROM notes WHERE {_LIVE}", to_bytes(name), tx.now)
    return None if text is None else to_text(text)


def write(tx: Transaction, name: str, text: str | None, ttl_ms: int) -> None:
    if text is None:
        tx.run("DELETE FROM notes WHERE name = ?", to_bytes(name))
        return
    expires_at = tx.now_up + ttl_ms if ttl_ms > 0 else None
    tx.run("REPLACE INTO notes VALUES (?, ?, ?)", to_bytes(name), to_bytes(text), expires_at)


def ageing(tx: Transaction, names: Sequence[str], ttl_ms: int) -> list[str]:
    """Those that have less than half of `ttl_ms` left, or no lifetime yet."""
    query = f"SELECT 1 FROM notes WHERE {_LIVE} AND coalesce(expires_at, 0) < ?"
    return [name for name in names if tx.row(query, to_bytes(name), tx.now, tx.now + ttl_ms / 2)]


def renew(tx: Transaction, names: Sequence[str], ttl_ms: int) -> None:
    for name in names:
        tx.run(f"UPDATE notes SET expires_at = ? WHERE {_LIVE}", tx.now_up + ttl_ms, to_bytes(name), tx.now)
