"""One transaction, and the one moment at which all of it happens."""

import math
import sqlite3
from typing import Any

from shardcrawl.crawler.frontier.base import Policy


class Transaction:
    def __init__(self, connection: sqlite3.Connection, policy: Policy, now: float, skew_ms: int = 0) -> None:
        self.connection = connection
        self.policy = policy
        # Steady time. Waits begin at `now_up` and are checked against `now`, so rounding never shortens one.
        self.now = math.floor(now)
        self.now_up = math.ceil(now)
        self.skew_ms = skew_ms  # Add it to a steady time to get Unix time.
        self.now_s = (self.now + skew_ms) // 1000  # Marks age by the calendar.

    def run(self, sql: str, *values: object) -> int:
        """Returns how many rows changed."""
        return self.connection.execute(sql, values).rowcount

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.connection.execute(sql, values).fetchall()

    def row(self, sql: str, *values: object) -> Any:
        return self.connection.execute(sql, values).fetchone()

    def value(self, sql: str, *values: object) -> Any:
        row = self.row(sql, *values)
        return row[0] if row else None

    def meta(self, name: str) -> Any:
        return self.value("SELECT value FROM meta WHERE name = ?", name)

    def set_meta(self, name: str, value: object) -> None:
        self.run("REPLACE INTO meta VALUES (?, ?)", name, value)
